"""Object storage for TFX, which would ask TensorFlow. That has no file system for S3."""

from typing import Any, ClassVar

from tfx.dsl.io.filesystem import Filesystem
from tfx.dsl.io.filesystem_registry import DEFAULT_FILESYSTEM_REGISTRY

from nextwatch.storage.files import children, is_file, remove_tree, to_path


class _Buckets(Filesystem):
    """What TFX's launcher and the stock executors call."""

    SUPPORTED_SCHEMES: ClassVar = ["s3://", "gs://"]

    @staticmethod
    def open(name: str, mode: str = "r") -> Any:
        return to_path(name).open(mode)

    @staticmethod
    def exists(path: str) -> bool:
        return is_file(to_path(path)) or bool(children(to_path(path)))

    @staticmethod
    def isdir(path: str) -> bool:
        return not is_file(to_path(path))

    @staticmethod
    def makedirs(path: str) -> None:
        """A bucket has no folders to make."""

    @staticmethod
    def rmtree(path: str) -> None:
        remove_tree(to_path(path))


def register_buckets() -> None:
    DEFAULT_FILESYSTEM_REGISTRY.register(_Buckets, priority=-1)
