"""Files on this machine and in object storage, behind pathlib's interface.

TensorFlow, ScaNN and NumPy take only local paths, so they are given local copies.
Ask `is_file`, `children` and `matching` about a path that may be remote: fsspec's own answers take
a failed request for an absent file.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, cast

import pyarrow as pa
from pydantic import PlainSerializer, PlainValidator

from nextwatch.errors import InputError, StorageError

_EXTRAS = {"s3": "s3", "gs": "gcs"}
"""By scheme, the extra of this package that brings its file system."""
_READ_AHEAD = 8 << 20


def to_path(path: object, start: Path | None = None) -> Path:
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


AnyPath = Annotated[
    Path, PlainValidator(lambda path: to_path(path)), PlainSerializer(str, when_used="json")
]


def is_remote(path: object) -> bool:
    return "://" in str(path)


def bucket_of(path: Path) -> tuple[Any, str]:
    """A remote path's fsspec file system, and its name there."""
    remote: Any = path
    return remote.fs, remote.path


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    """Explains missing keys, a wrong address and the like, for which each SDK has its own types."""
    try:
        yield
    except Exception as error:
        if is_remote(path) and not isinstance(error, InputError):
            raise StorageError(f"{path}: cannot be reached: {error}") from None
        raise


def open_binary(file: Path, *, read_ahead: bool = True) -> Any:
    """A binary stream. Arrow reads a local one without Python's lock."""
    if not is_remote(file):
        return pa.OSFile(os.fsencode(file))
    files, name = bucket_of(file)
    return files.open(
        name, "rb", block_size=_READ_AHEAD, cache_type="readahead" if read_ahead else "none"
    )


@contextmanager
def local_for_reading(path: Path) -> Iterator[Path]:
    """A file or folder to read on this machine."""
    if not is_remote(path):
        yield path
        return
    with TemporaryDirectory() as scratch:
        copy(path, local := Path(scratch, path.name))
        yield local


@contextmanager
def local_for_writing(path: Path) -> Iterator[Path]:
    """Where to write a file or folder on this machine. Afterwards it is at `path`."""
    if not is_remote(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
        return
    with TemporaryDirectory() as scratch:
        yield (local := Path(scratch, path.name))
        copy(local, path)


def copy(source: Path, target: Path) -> None:
    """A file, or the files of a folder. At least one of the two is local."""
    names = [""] if is_file(source) else list(sizes_in(source))
    for name in names:
        origin, destination = (path / name if name else path for path in (source, target))
        if is_remote(destination):
            files, key = bucket_of(destination)
            files.put_file(str(origin), key)
            continue
        destination.parent.mkdir(parents=True, exist_ok=True)
        if is_remote(origin):
            files, key = bucket_of(origin)
            files.get_file(key, str(destination))
        else:
            shutil.copyfile(origin, destination)


def share(source: Path, target: Path) -> None:
    """A local copy of a file that is never written to, which takes no room where links allow."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if not is_remote(source):
        with suppress(OSError):
            return target.hardlink_to(source)
    return copy(source, target)


def replace_text(file: Path, text: str) -> None:
    """A reader sees all of the old text or all of the new, as it does of any remote object."""
    if is_remote(file):
        file.write_bytes(text.encode())
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.new")
    draft.write_bytes(text.encode())
    with suppress(FileNotFoundError):
        shutil.copymode(file, draft)
    draft.replace(file)


def read_text(file: Path) -> str:
    """For a small file that others replace. Reading it as a stream would fail if they did."""
    if not is_remote(file):
        return file.read_text("utf-8", "replace")
    files, name = bucket_of(file)
    return str(files.cat_file(name).decode(errors="replace"))


def size_of(file: Path) -> int | None:
    """None if there is no such file."""
    try:
        if not is_remote(file):
            return file.stat().st_size if file.is_file() else None
        files, name = bucket_of(file)
        found = files.info(name)
    except FileNotFoundError:
        return None
    return found["size"] if found["type"] == "file" else None


def is_file(path: Path) -> bool:
    return size_of(path) is not None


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
        if not is_remote(folder):
            return sorted(folder.iterdir())
        files, root = bucket_of(folder)
        names = {name[len(root) :].strip("/") for name in files.ls(root, detail=False)}
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [folder / name for name in sorted(names - {""})]


def matching(pattern: Path) -> list[Path]:
    """The objects that a glob in a bucket matches, and those in the folders that it matches."""
    from fsspec.utils import glob_translate

    (files, glob), scheme = bucket_of(pattern), str(pattern).partition("://")[0]
    root, _, prefix = re.split(r"[*?\[]", glob)[0].rpartition("/")
    matches = re.compile("|".join(map(glob_translate, (glob, f"{glob.rstrip('/')}/**")))).match
    names = files.find(root, prefix=prefix)
    return [to_path(f"{scheme}://{n}") for n in names if matches(n) and not n.endswith("/")]


def remove_file(file: Path) -> None:
    """If it is there."""
    with suppress(FileNotFoundError):
        if is_remote(file):
            files, name = bucket_of(file)
            files.rm_file(name)  # Unlike `rm`, it reports a refusal.
        else:
            file.unlink()


def remove_tree(folder: Path) -> None:
    if is_remote(folder):
        with ThreadPoolExecutor() as pool:
            list(pool.map(remove_file, [folder / name for name in sizes_in(folder)]))
    else:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)


def flush(*paths: Path) -> None:
    """So that what was written outlasts a power cut."""
    for path in filterfalse(is_remote, paths):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def checksum(file: Path) -> str:
    """Changes with the contents: a local file's SHA-256, or the tag that its bucket keeps."""
    if is_remote(file):
        files, name = bucket_of(file)
        tags = {key.lower(): value for key, value in files.info(name).items()}
        return str(tags["etag"]).strip('"')
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
