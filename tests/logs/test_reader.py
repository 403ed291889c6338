"""Whole files: their forms, and the accounting of their rows."""

import csv
import gzip
import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextwatch.errors import InputError
from nextwatch.logs.readers.reader import REJECTED_SCHEMA, check_file, read_file
from nextwatch.schemas.tables import Videos, Watches

CLEAN = "user,video,ts\nu1,é,1700000000\nu2,007,1700000001\n"
ROWS = [("u1", 1700000000_000000, "é"), ("u2", 1700000001_000000, "007")]
JSON_LINES = (
    '{"user": "u1", "video": "é", "ts": 1700000000}\n'
    '{"ts": "1700000001", "user": "u2", "video": "007", "other": [{}]}\n'
)
IDS = ["007", "7", "1e3", "NA", "null", "9007199254740993", "18446744073709551615"]
IDS += ["a b", "a\nb", "日本語"]
FORMATS = ["parquet", "csv", "tsv", "jsonl"]


def watches(**settings):
    return Watches(**{"path": "logs", "user": "user", "video": "video", "time": "ts"} | settings)


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        return write_table(file, content)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


def write_table(file, columns):
    table = pa.table(columns)
    if file.suffix == ".parquet":
        pq.write_table(table, file)
        return file
    if file.suffix == ".jsonl":
        return write(file, "".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if file.suffix == ".tsv" else ",")
    writer.writerows([columns, *zip(*columns.values(), strict=True)])
    return write(file, text.getvalue())


def read(file, table=None, batch_rows=1000):
    """The kept rows as tuples, the rejected ones as dicts, and the count of filtered ones."""
    table = table or watches()
    parts = list(read_file("watches", table, file, batch_rows))
    for part in parts:
        assert part.rows.schema == table.arrow_schema
        assert part.rejected.schema == REJECTED_SCHEMA
        assert len(part.rows) <= batch_rows
    return (
        [tuple(row.values()) for part in parts for row in part.rows.to_pylist()],
        [row for part in parts for row in part.rejected.to_pylist()],
        sum(part.filtered for part in parts),
    )


FORMS = {
    "clean.csv": (CLEAN, {}),
    "semicolons.csv": (CLEAN.replace(",", ";"), {}),
    "tabs.txt": (CLEAN.replace(",", "\t"), {}),
    "bars.dat": (CLEAN.replace(",", "|"), {}),
    "tildes.dat": (CLEAN.replace(",", "~"), {"delimiter": "~"}),
    "padded.csv": (CLEAN.replace(",", ", "), {}),
    "padded-quoted.csv": ('"user", "video", "ts"\n"u1", "é", 1700000000\nu2, 007, 1700000001', {}),
    "windows.csv": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "mixed-endings.csv": (CLEAN.replace("\n", "\r\n", 2).rstrip(), {}),
    "empty-rows.csv": ("\n" + CLEAN.replace("\n", "\n\n,,\n \n,\n"), {}),
    "title.csv": ('Watches by user,,\n"Exported, today"\nuser\n\n' + CLEAN, {}),
    "header-case.csv": (CLEAN.replace("user,video,ts", "User, VIDEO ,Ts"), {}),
    "index.csv": (",user,video,ts\n0,u1,é,1700000000\n1,u2,007,1700000001\n", {}),
    "no-header.csv": (CLEAN.split("\n", 1)[1], {"columns": ["user", "video", "ts"]}),
    "needless-names.csv": (CLEAN, {"columns": ["user", "video", "ts"]}),
    "cp1252.csv": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16.csv": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "it's [a] *.csv.gz": (gzip.compress(CLEAN.encode()), {}),
    "clean.jsonl": (JSON_LINES, {}),
    "windows.json": ("\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"), {}),
    "000000_0": (gzip.compress(JSON_LINES.encode()), {}),
}


@pytest.mark.parametrize("batch_rows", [1, 1000])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_result(tmp_path, name, batch_rows):
    content, config = FORMS[name]
    assert read(write(tmp_path / name, content), watches(**config), batch_rows) == (ROWS, [], 0)


@pytest.mark.parametrize("format", FORMATS)
def test_ids_come_back_exactly(tmp_path, format):
    file = write(tmp_path / f"a.{format}", {"user": IDS, "video": IDS, "ts": [0] * len(IDS)})
    assert read(file) == ([(id, 0, id) for id in IDS], [], 0)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    ids=st.lists(st.text("ab7 ,;|\t\n\"'\\#{[日", min_size=1), min_size=1, max_size=20),
    batch_rows=st.integers(1, 20),
)
def test_any_text_survives_any_batch_size(tmp_path_factory, format, ids, batch_rows):
    file = tmp_path_factory.getbasetemp() / f"any.{format}"
    write(file, {"user": ids, "ts": [0] * len(ids), "video": ids})
    assert read(file, batch_rows=batch_rows) == ([(id, 0, id) for id in ids], [], 0)


def test_json_numbers_are_ids(tmp_path):
    numbers = ["7", "7.0", "18446744073709551615", "123456789012345678901234567890"]
    lines = "".join(f'{{"user": {number}, "video": 1, "ts": 0}}\n' for number in numbers)
    rows, _, _ = read(write(tmp_path / "a.jsonl", lines))
    assert [row[0] for row in rows] == ["7", "7", *numbers[2:]]


def test_a_json_key_may_first_appear_late(tmp_path):
    line = '{"user": 1, "video": 1, "ts": 0%s}\n'
    file = write(tmp_path / "a.jsonl", line % "" * 20_000 + line % ', "a/b": "tv"')
    rows, _, _ = read(file, watches(context="a/b"), 50_000)
    assert [row[-1] for row in rows[-2:]] == [None, "tv"]


def test_long_separators_have_no_quoting(tmp_path):
    content = '1::"Léon": A Film (1994)::Crime|Drama\n2::12" Single::\n'.encode("latin-1")
    table = Videos(
        path="a",
        id="id",
        title="title",
        topics="genres",
        columns=["id", "title", "genres"],
        delimiter="::",
        encoding="latin-1",
    )
    rows, _, _ = read(write(tmp_path / "movies.dat", content), table)
    assert rows == [("1", '"Léon": A Film (1994)', ["Crime", "Drama"]), ("2", '12" Single', [])]


def test_quotes_may_be_escaped_with_a_backslash(tmp_path):
    file = write(tmp_path / "a.csv", 'user,video,ts\nu,"a \\"b\\", c",0\n')
    assert read(file) == ([("u", 0, 'a "b", c')], [], 0)


@pytest.mark.parametrize("format", FORMATS)
def test_folders_supply_columns(tmp_path, format):
    table = watches(where={"clicked": True})
    content = {"user": ["u"], "video": ["v"]}
    kept = write(tmp_path / "TS=1970-01-02" / "clicked=1" / "user=x" / f"a.{format}", content)
    dropped = write(tmp_path / "ts=1970-01-02" / "clicked=0" / f"a.{format}", content)
    assert read(kept, table) == ([("u", 86_400_000_000, "v")], [], 0)
    assert read(dropped, table) == ([], [], 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "user,video,ts"),
        ("a.csv", "\ufeff\n\n"),
        ("a.csv.gz", gzip.compress(b"", mtime=0)),
        ("a.parquet", {"user": [], "video": [], "ts": []}),
        *((f"a.{format}", "") for format in FORMATS),
    ],
)
def test_a_file_without_rows_yields_nothing(tmp_path, name, content):
    assert list(read_file("watches", watches(), write(tmp_path / name, content))) == []


def test_every_row_is_kept_rejected_or_filtered(tmp_path):
    lines = ["user,video,ts,ok", "u,v,0,1", ",v,soon,1", "u,v,soon,1", "u,v,soon,0", ",,,1"]
    file = write(tmp_path / "a.csv", "\n".join(lines))
    rows, rejected, filtered = read(file, watches(where={"ok": 1}))
    assert (rows, filtered) == ([("u", 0, "v")], 1)
    assert [tuple(row.values()) for row in rejected] == [
        (str(file), "user", "missing value", "ok=1, user=, ts=soon, video=v"),
        (str(file), "user", "missing value", "ok=1, user=, ts=, video="),
        (str(file), "ts", "not a time", "ok=1, user=u, ts=soon, video=v"),
    ]


@pytest.mark.parametrize(
    ("name", "clean", "line"),
    [
        *(("a.csv", CLEAN, line) for line in ["u,v", "u,v,0,1", 'u,"v"w,0', 'u,"v,0', "# note"]),
        *(("a.jsonl", JSON_LINES, line) for line in ['{"user": 1,', "[1]", "7", "{} {}"]),
    ],
)
@pytest.mark.parametrize("position", [1, 3])
def test_a_malformed_line_costs_only_itself(tmp_path, name, clean, line, position):
    lines = clean.splitlines()
    lines.insert(position, line)
    rows, rejected, _ = read(write(tmp_path / name, "\n".join(lines)))
    assert rows == ROWS
    assert [(row["reason"], row["row"]) for row in rejected] == [("malformed line", line)]


def test_unclosed_quotes_swallow_no_rows(tmp_path):
    part = 'u,"open,0\n' + "u,v,0\n" * 3000 + 'u,"closed",0\n'
    rows, rejected, _ = read(write(tmp_path / "a.csv", "user,video,ts\n" + part * 3))
    assert (len(rows), len(rejected)) == (9003, 3)


def test_quoted_line_breaks_add_no_rows_to_a_large_file(tmp_path):
    part = 'user123456,"日本\n語, x",1700000000\n' * 999 + "bad,line\n"
    table = watches(columns=["user", "video", "ts"])
    parts = list(read_file("watches", table, write(tmp_path / "a.csv", part * 1000)))
    assert sum(len(part.rows) for part in parts) == 999_000
    assert sum(len(part.rejected) for part in parts) == 1000


UNUSABLE = {
    "typo.csv": (CLEAN.replace("video", "videos"), {}, r"watches\.video.*'user', 'videos', 'ts'"),
    "where.jsonl": (JSON_LINES, {"where": {"ok": 1}}, r"'ok' \(watches\.where\).*'other'"),
    "no-header.csv": ("1,2,3\n4,5,6\n", {}, r"watches\.columns"),
    "too-few.csv": (CLEAN, {"columns": ["user", "video", "a", "ts"]}, r"3 field.*watches\.columns"),
    "twice.csv": ("user,user,video,ts\n1,2,3,4\n", {}, "2 columns have this name"),
    "latin-1.csv": (CLEAN.encode("latin-1"), {}, r"watches\.encoding"),
    "utf-16.csv": (CLEAN.encode("utf-16-le").replace(b"\xe9", b"e"), {}, r"watches\.encoding"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], {}, "cannot be read"),
    "cut.parquet": (b"PAR1\x15 and no more", {}, "cannot be read"),
    "array.json": ('[\n{"user": 1},\n{"user": 2},\n]', {}, "JSON Lines"),
    "book.xlsx": (b"PK\3\4", {}, r"not \.xlsx"),
    "endless.csv": ("x" * 3_000_000, {}, "a line has over"),
    "rounded.csv": (CLEAN.replace("u1", "1.23457E+18"), {}, r"watches\.user.*lost digits"),
    "rounded.jsonl": (JSON_LINES.replace('"u1"', "9007199254740993.0"), {}, "lost digits"),
    "nested.parquet": ({"user": [{"a": 1}], "video": [1], "ts": [0]}, {}, r"watches\.user"),
    "small-times.csv": ("user,video,ts\nu,v,3\n", {}, r"'ts' \(watches\.time\).*\.time_unit"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_file_says_what_to_do(tmp_path, name):
    content, config, message = UNUSABLE[name]
    file = write(tmp_path / name, content)
    with pytest.raises(InputError, match=message) as error:
        check_file("watches", watches(**config), file)
    assert str(file) in str(error.value)


@pytest.mark.parametrize(
    ("time", "config", "setting"),
    [("day 3", {}, "time_format"), ("1700000000000", {"time_unit": "s"}, "time_unit")],
)
def test_the_check_fails_only_if_no_row_parses(tmp_path, time, config, setting):
    bad = "user,video,ts\n" + f"u,v,{time}\n" * 20
    check_file("watches", watches(**config), write(tmp_path / "a.csv", bad + "u,v,2026-03-04\n"))
    with pytest.raises(InputError, match=rf"{time}.*set watches\.{setting}"):
        check_file("watches", watches(**config), write(tmp_path / "b.csv", bad))


def test_threads_keep_their_rejections_apart(tmp_path):
    files = [write(tmp_path / f"{number}.csv", f"{CLEAN}bad {number}\n") for number in range(24)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(read, files))
    for number, (rows, rejected, _) in enumerate(results):
        assert (rows, [row["row"] for row in rejected]) == (ROWS, [f"bad {number}"])


def test_the_machines_zone_does_not_count_and_no_framework_is_imported(tmp_path):
    file = write(tmp_path / "a.csv", "user,video,ts\nu,v,1970-01-01 00:00\nu,v,1 Jan 1970\n")
    script = f"""if True:
        import pathlib, sys
        from nextwatch.logs.readers.reader import read_file
        from nextwatch.schemas.tables import Watches
        print({{"pandas", "apache_beam", "tensorflow", "tfx"}} & set(sys.modules))
        table = Watches(path="a", user="user", video="video", time="ts")
        (parsed,) = read_file("watches", table, pathlib.Path({str(file)!r}))
        print(parsed.rows["time"].to_pylist())
    """
    output = subprocess.check_output([sys.executable, "-c", script], env={"TZ": "Asia/Tokyo"})
    assert output.decode().splitlines() == ["set()", "[0, 0]"]


def test_a_parquet_column_of_a_little_over_a_megabyte_is_read_whole(tmp_path):
    """Arrow's buffered reader fails on such a column."""
    times = list(range(1_770_000_000, 1_770_150_000))
    events = pa.table({"u": ["ann"] * len(times), "t": times})
    pq.write_table(
        events, tmp_path / "w", data_page_size=4_096, use_dictionary=False, compression=None
    )
    batches = read_file("watches", Watches(path="w", user="u", video="u", time="t"), tmp_path / "w")
    assert sum(len(batch.rows) for batch in batches) == len(times)
