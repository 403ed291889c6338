"""Keeps what is made from users' data from anyone who cannot read that data."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from nextwatch.storage.files import is_remote

_GROUP, _OTHERS = 0o070, 0o007


def umask_for(sources: Iterable[Path], target: Path) -> int:
    """The permissions that files under `target` must go without, if made from `sources`.

    Who may read a bucket cannot be told from here, so what comes from one is the owner's alone.
    """
    files = list(sources)
    if is_remote(target) or any(map(is_remote, files)):
        return _GROUP | _OTHERS
    target, files = target.resolve(), [file.resolve() for file in files]
    # A folder above both guards the output as it does the logs.
    folders = {folder for file in files for folder in file.parents} - {target, *target.parents}
    home = next(own for own in (target, *target.parents) if own.exists()).stat()
    our_group, mask = home.st_gid if home.st_mode & stat.S_ISGID else os.getegid(), 0
    for path in (*files, *folders):
        found, needed = path.stat(), stat.S_IXOTH if path in folders else stat.S_IROTH
        group, others = found.st_mode >> 3 & needed, found.st_mode & needed
        if not (group and others):
            mask |= _OTHERS
            if not group or found.st_gid != our_group or _has_access_list(path):
                mask |= _GROUP
    return mask


@contextmanager
def masked(umask: int, *existing: Path) -> Iterator[None]:
    """New files go without those permissions meanwhile, and the `existing` ones lose them."""
    for path in existing:
        if not is_remote(path) and path.exists() and (mode := path.stat().st_mode) & umask:
            path.chmod(stat.S_IMODE(mode) & ~umask)
    usual = os.umask(_GROUP | _OTHERS)
    os.umask(usual | umask)
    try:
        yield
    finally:
        os.umask(usual)


def as_closed_as(folder: Path) -> AbstractContextManager[None]:
    """New files give their group and others no more access than a run gave them to `folder`."""
    is_local = not is_remote(folder) and folder.exists()
    return masked((_GROUP | _OTHERS) & ~folder.stat().st_mode if is_local else 0)


def as_private_as(sources: Iterable[Path], target: Path) -> AbstractContextManager[None]:
    return masked(umask_for(sources, target))


def _has_access_list(path: Path) -> bool:
    """With one, the group's bits say nothing about the group."""
    try:
        return bool(os.getxattr(path, "system.posix_acl_access"))
    except OSError:
        return False
