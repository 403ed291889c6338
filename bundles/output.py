"""What is where in a config's output folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from nextwatch.errors import InputError
from nextwatch.storage.files import (
    is_file,
    is_remote,
    read_text,
    replace_text,
    size_of,
    storage_errors,
    to_path,
)

_LONGEST_LINK = 1_000


@dataclass(frozen=True)
class Output:
    folder: Path

    @property
    def trial(self) -> "Output":
        return Output(self.folder / "sample")

    @property
    def current(self) -> Path:
        """A link to the live bundle."""
        return self.folder / "current"

    @property
    def bundles(self) -> Path:
        return self.folder / "bundles"

    @property
    def state(self) -> Path:
        """Which bundles have been live, and which were withdrawn."""
        return self.folder / "bundles.json"

    @property
    def forgotten(self) -> Path:
        """Hashes of the users whom no run may read."""
        return self.folder / "forgotten.txt"

    @property
    def runs(self) -> Path:
        """A folder for each run, with its log and summary."""
        return self.folder / "runs"

    @property
    def ablations(self) -> Path:
        return self.folder / "ablations"

    @property
    def artifacts(self) -> Path:
        """TFX's pipeline root."""
        return self.folder / "artifacts"

    @property
    def metadata(self) -> Path:
        return self.folder / "metadata.sqlite"

    @property
    def private_parts(self) -> list[Path]:
        """Those that hold users' data."""
        return [self.bundles, self.runs, self.ablations, self.artifacts]

    def examples(self, stage: str) -> Path:
        """A link to the latest examples of a network."""
        return self.folder / "examples" / stage

    def transform(self, stage: str) -> Path:
        """A link to the TF-Transform graph of those examples."""
        return self.folder / "examples" / f"{stage}-transform"

    def relocated(self, artifact: Path | str) -> Path:
        """Where an artifact is now, which may have been recorded before the folder was moved."""
        return self.artifacts.joinpath(*str(artifact).split("/")[-3:])

    def is_ours(self, link: Path) -> bool:
        """Whether it leads to a bundle or an artifact, as only a link that we made does."""
        target = resolve_link(link)
        homes = (own if is_remote(own) else own.resolve() for own in (self.bundles, self.artifacts))
        return (is_remote(link) or link.is_symlink()) and any(map(target.is_relative_to, homes))

    def require_free(self, link: Path) -> None:
        """Raises unless the link may be made or moved."""
        with storage_errors(link):
            is_taken = is_file(link) if is_remote(link) else os.path.lexists(link)
        if is_taken and not self.is_ours(link):
            raise InputError(
                f"{link} is not a link that nextwatch made, and one has to go there. "
                "Move it away, or choose another output"
            )


def set_link(link: Path, target: Path) -> None:
    """Moves a link in one step. It is relative, so the output folder can be moved.

    A bucket has no links and no renaming, so there it is a small object that holds the path.
    """
    relative = os.path.relpath(f"/{target}", f"/{link.parent}")
    if is_remote(link):
        replace_text(link, relative)
        return
    link.parent.mkdir(exist_ok=True)
    new = link.with_name(f".{link.name}.new")
    new.unlink(missing_ok=True)
    new.symlink_to(relative)
    new.replace(link)


def resolve_link(link: Path) -> Path:
    """Where a link leads. Any other path leads to itself."""
    if not is_remote(link):
        return link.resolve()
    with storage_errors(link):
        if not 0 < (size_of(link) or 0) <= _LONGEST_LINK:
            return link
        scheme, _, folder = str(link.parent).partition("://")
        return to_path(f"{scheme}://{os.path.normpath(f'{folder}/{read_text(link).strip()}')}")
