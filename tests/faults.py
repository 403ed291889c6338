"""Kills and disk errors at any operation on files."""

import io
import os
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from nextwatch.errors import InputError


class Killed(BaseException):
    pass


@contextmanager
def failing(fault):
    """An error fails one operation on files. After a kill none works, so nothing is tidied up."""
    kind, at = fault or (None, -1)
    calls = count()

    def guarded(operation):
        def call(*arguments, **options):
            number = next(calls)
            if kind == "kill" and number >= at:
                raise Killed
            if number == at:
                raise OSError("the disk failed")
            return operation(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(os, "fsync", lambda descriptor: None)  # For speed.
        patch.setattr(io, "open", guarded(io.open))
        for name in ("replace", "unlink", "symlink", "rmdir", "listdir"):
            patch.setattr(os, name, guarded(getattr(os, name)))
        try:
            yield
        except OSError as error:
            if "the disk failed" not in str(error):
                raise
        except InputError as error:
            if not fault or "cannot write" not in str(error):
                raise
