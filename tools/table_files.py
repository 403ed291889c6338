"""Tables as a Parquet or CSV file, which appears whole or not at all."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from nextwatch.errors import InputError
from nextwatch.storage.files import is_file, is_remote, local_for_writing, storage_errors, to_path

_WRITERS = {".parquet": pq.ParquetWriter, ".csv": pyarrow.csv.CSVWriter}
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r\n])"


def out_file(name: str, endings: Iterable[str] = _WRITERS) -> Path:
    """Checked before the work that fills it."""
    file = to_path(name)
    if file.suffix.lower() not in endings:
        raise InputError(f"--out {file}: expected a name that ends in {' or '.join(endings)}")
    if is_remote(file):
        with storage_errors(file):
            is_file(file)
        return file
    if not file.parent.is_dir():
        raise InputError(f"--out {file}: there is no folder {file.parent}")
    if file.is_dir():
        raise InputError(f"--out {file}: is a folder")
    try:
        TemporaryDirectory(dir=file.parent).cleanup()
    except OSError as error:
        raise InputError(f"--out {file}: cannot write there: {error.strerror}") from None
    return file


def write_tables(tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    suffix = file.suffix.lower()
    with local_for_writing(file) as local, TemporaryDirectory(dir=local.parent) as scratch:
        draft = Path(scratch, file.name)
        with _WRITERS[suffix](str(draft), schema) as writer:
            for table in tables:
                writer.write_table(_without_formulas(table) if suffix == ".csv" else table)
        draft.replace(local)


def _without_formulas(table: pa.Table) -> pa.Table:
    """A leading apostrophe keeps a spreadsheet from running text that starts like a formula."""
    columns = [
        pc.if_else(
            pc.match_substring_regex(column, r"^-\d+$"),
            column,
            pc.replace_substring_regex(column, _FORMULA_START, r"'\1"),
        )
        if pa.types.is_string(column.type)
        else column
        for column in table.columns
    ]
    return pa.table(columns, schema=table.schema)
