"""Files on this machine and in object storage, behind pathlib's interface.

TensorFlow, ScaNN and NumPy take only local paths, so they are given `fetched` and `drafted` ones.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, cast

import pyarrow as pa
from pydantic import PlainSerializer, PlainValidator

from nextwatch.schemas.errors import InputError

_EXTRAS = {"s3": "s3", "gs": "gcs"}
"""By scheme, the extra of this package that brings its file system."""
_READ_AHEAD = 8 << 20


def place(path: object, start: Path | None = None) -> Path:
    """A URL or a local path. A relative one begins at `start`."""
    if not isinstance(path, str | os.PathLike) and not hasattr(path, "fs"):
        raise InputError(f"expected a path, got {path!r}")
    if not is_remote(path):
        return (start or Path()) / Path(str(path)).expanduser()
    if (scheme := str(path).partition("://")[0]) not in _EXTRAS:
        raise InputError(f"expected a local path, s3:// or gs://, got {path}")
    from upath import UPath

    # Other processes write there too, so no listing is remembered.
    remote = UPath(str(path), use_listings_cache=False)
    try:
        _ = remote.fs
    except ImportError:
        raise InputError(f"{path} needs the extra '{_EXTRAS[scheme]}' installed") from None
    return cast(Path, remote)


Place = Annotated[
    Path, PlainValidator(lambda path: place(path)), PlainSerializer(str, when_used="json")
]


def is_remote(path: object) -> bool:
    return "://" in str(path)


def bucket_of(path: Path) -> tuple[Any, str]:
    """A remote path's fsspec file system, and its name there."""
    remote: Any = path
    return remote.fs, remote.path


@contextmanager
def reaching(path: Path) -> Iterator[None]:
    """Explains missing keys, a wrong address and the like, for which each SDK has its own types."""
    try:
        yield
    except Exception as error:
        if is_remote(path) and not isinstance(error, InputError):
            raise InputError(f"{path}: cannot be reached: {error}") from None
        raise


def opened(file: Path, *, read_ahead: bool = True) -> Any:
    """A binary stream. Arrow reads a local one without Python's lock."""
    if not is_remote(file):
        return pa.OSFile(os.fsencode(file))
    files, name = bucket_of(file)
    return files.open(
        name, "rb", block_size=_READ_AHEAD, cache_type="readahead" if read_ahead else "none"
    )


@contextmanager
def fetched(path: Path) -> Iterator[Path]:
    """A file or folder to read on this machine."""
    if not is_remote(path):
        yield path
        return
    with TemporaryDirectory() as scratch:
        copy(path, local := Path(scratch, path.name))
        yield local


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Where to write a file or folder on this machine. Afterwards it is at `path`."""
    if not is_remote(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
        return
    with TemporaryDirectory() as scratch:
        yield (local := Path(scratch, path.name))
        copy(local, path)


def copy(source: Path, target: Path) -> None:
    """A file, or the files of a folder."""
    names = [""] if source.is_file() else list(sizes_in(source))
    for name in names:
        origin, destination = (path / name if name else path for path in (source, target))
        if not is_remote(destination):
            destination.parent.mkdir(parents=True, exist_ok=True)
        if not is_remote(origin) and not is_remote(destination):
            shutil.copyfile(origin, destination)
        else:
            with origin.open("rb") as reader, destination.open("wb") as writer:
                shutil.copyfileobj(reader, writer, _READ_AHEAD)


def replace_text(file: Path, text: str) -> None:
    """A reader sees all of the old text or all of the new, as it does of any remote object."""
    if is_remote(file):
        file.write_bytes(text.encode())
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.new")
    draft.write_bytes(text.encode())
    draft.replace(file)


def remote_text(file: Path) -> str:
    """For a small object that others replace. Reading it as a stream would fail if they did."""
    files, name = bucket_of(file)
    return str(files.cat_file(name).decode())


def sizes_in(folder: Path) -> dict[str, int]:
    """The size of every file below a folder, by its relative name, in order."""
    if is_remote(folder):
        files, root = bucket_of(folder)
        found = files.find(f"{root}/", detail=True).items()
        sizes = {n[len(root) + 1 :]: own["size"] for n, own in found if not n.endswith("/")}
    else:
        below = (file for file in folder.rglob("*") if file.is_file())
        sizes = {file.relative_to(folder).as_posix(): file.stat().st_size for file in below}
    return dict(sorted(sizes.items()))


def children(folder: Path) -> list[Path]:
    """In order. A folder that does not exist has none, which is how a bucket has it too."""
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def remove_tree(folder: Path) -> None:
    with suppress(FileNotFoundError):
        if is_remote(folder):
            files, name = bucket_of(folder)
            files.rm(name, recursive=True)
        else:
            shutil.rmtree(folder)


def checksum(file: Path) -> str:
    """Changes with the contents: a local file's SHA-256, or the tag that its bucket keeps."""
    if is_remote(file):
        files, name = bucket_of(file)
        tags = {key.lower(): value for key, value in files.info(name).items()}
        return str(tags["etag"]).strip('"')
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
