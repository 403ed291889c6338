"""Adds, changes and removes the files of a bundle, so that no kill leaves a half of one.

The manifest is what makes a folder a bundle, and it changes in one step. Before that, a marker
lists the files at stake. Afterwards, those of them that the manifest does not claim are removed.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextwatch.bundles.bundle import file_of, read_manifest
from nextwatch.errors import BrokenBundleError
from nextwatch.schemas.manifest import FORMAT, Manifest
from nextwatch.storage.files import (
    checksum,
    children,
    copy,
    flush,
    is_file,
    is_remote,
    read_text,
    remove_file,
    remove_tree,
    replace_text,
    share,
    sizes_in,
)
from nextwatch.storage.inventory import remove_files

_UNFINISHED = ".unfinished-"


@contextmanager
def drafting(bundles: Path) -> Iterator[Path]:
    """An empty local folder, on the bundles' own disk if they have one."""
    if not is_remote(bundles):
        bundles.mkdir(parents=True, exist_ok=True)
    beside = None if is_remote(bundles) else bundles
    with TemporaryDirectory(dir=beside, prefix=_UNFINISHED) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        yield draft


def store(draft: Path, manifest: Manifest, bundle: Path) -> None:
    with _changing(bundle, manifest.checksums):
        remove_file(bundle / Manifest.file)
        _move_in(draft, bundle, [name for name in manifest.checksums if (draft / name).exists()])
        _commit(manifest, bundle)


def store_update(draft: Path, manifest: Manifest, before: Path, bundle: Path) -> None:
    """`draft` holds the files that differ from those of the bundle `before`."""
    assert manifest.update
    earlier, own = read_manifest(before), {name: checksum(draft / name) for name in sizes_in(draft)}
    kept = [name for name in earlier.checksums if name not in (*own, earlier.removed)]
    shared = [name for name in kept if not earlier.update or name in earlier.update.shared]
    for name in set(kept) - set(shared) if is_remote(bundle) else kept:
        if not is_file(before / name):
            raise BrokenBundleError(f"{before / name}: missing from the bundle")
        share(before / name, draft / name)
    fields = {
        "version": bundle.name,
        "checksums": dict(sorted([*((n, earlier.checksums[n]) for n in kept), *own.items()])),
        "update": manifest.update.model_copy(update={"shared": shared}),
    }
    store(draft, manifest.model_copy(update=fields), bundle)


def removed_name(draft: Path) -> str:
    return f"removed-{checksum(draft)[:10]}.parquet"


def set_removed(bundle: Path, manifest: Manifest, draft: Path) -> None:
    """Makes the local file `draft` the bundle's list of removed videos."""
    digest, name = checksum(draft), removed_name(draft)
    if name == manifest.removed:
        return
    checksums = {own: value for own, value in manifest.checksums.items() if own != manifest.removed}
    fields = {"format": FORMAT, "removed": name, "checksums": checksums | {name: digest}}
    with _changing(bundle, filter(None, [name, manifest.removed])):
        if not is_remote(bundle):
            shutil.copymode(bundle / Manifest.file, draft)
        _move_in(draft.rename(draft.with_name(name)).parent, bundle, [name])
        _commit(manifest.model_copy(update=fields), bundle)


def rewrite(bundles: Mapping[Path, Manifest], drafts: Mapping[str, Path]) -> None:
    """Replaces each file whose checksum is among `drafts`, in their order, in all the `bundles`.

    Each must make sense beside the others in either state, since the manifests then accept both.
    """
    new = {old: checksum(draft) for old, draft in drafts.items()}
    changed = {
        bundle: {name: new[old] for name, old in manifest.checksums.items() if old in new}
        for bundle, manifest in bundles.items()
    }
    for bundle, manifest in bundles.items():
        _commit(manifest.model_copy(update={"replacing": changed[bundle]}), bundle)
    for old, draft in drafts.items():
        holders = {
            file_of(bundle, manifest, name)
            for bundle, manifest in bundles.items()
            for name in changed[bundle]
            if manifest.checksums[name] == old
        }
        for file in holders:
            if not is_remote(file):
                shutil.copymode(file, draft)
            share(draft, spare := draft.parent / "spare" / file.name)
            _move_in(spare.parent, file.parent, [file.name])
            spare.unlink(missing_ok=True)
    for bundle, manifest in bundles.items():
        fields = {"checksums": manifest.checksums | changed[bundle], "replacing": {}}
        _commit(manifest.model_copy(update=fields), bundle)


def remove(bundle: Path, manifest: Manifest) -> None:
    with _changing(bundle, manifest.checksums):
        remove_file(bundle / Manifest.file)


def unfinished(bundles: Path) -> list[Path]:
    """The markers and drafts that a kill left."""
    return [
        own for own in children(bundles) if own.name.startswith((_UNFINISHED, f".{_UNFINISHED}"))
    ]


def finish(leftover: Path) -> None:
    if not is_file(leftover):
        remove_tree(leftover)
        return
    if leftover.name.startswith(_UNFINISHED):
        bundle = leftover.with_name(leftover.name.removeprefix(_UNFINISHED))
        claimed = read_manifest(bundle).checksums if is_file(bundle / Manifest.file) else {}
        at_stake = [*read_text(leftover).splitlines(), f".{Manifest.file}.new"]
        remove_files(bundle, [name for name in at_stake if name not in claimed])
    remove_file(leftover)


@contextmanager
def _changing(bundle: Path, names: Iterable[str]) -> Iterator[None]:
    replace_text(marker := bundle.with_name(_UNFINISHED + bundle.name), "\n".join(names))
    yield
    finish(marker)


def _move_in(draft: Path, bundle: Path, names: Iterable[str]) -> None:
    if is_remote(bundle):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: copy(draft / name, bundle / name), names))
        return
    for name in names:
        (bundle / name).parent.mkdir(parents=True, exist_ok=True)
        flush((draft / name).replace(bundle / name), (bundle / name).parent)


def _commit(manifest: Manifest, bundle: Path) -> None:
    manifest.write(bundle)
    flush(bundle / Manifest.file, bundle, bundle.parent)
