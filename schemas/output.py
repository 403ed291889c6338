"""What is where in a config's output folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from nextwatch.schemas.storage import is_remote, place, reaching, remote_text, replace_text

_LONGEST_LINK = 1_000


@dataclass(frozen=True)
class Output:
    folder: Path

    @property
    def current(self) -> Path:
        """A link to the live bundle."""
        return self.folder / "current"

    @property
    def bundles(self) -> Path:
        return self.folder / "bundles"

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

    def examples(self, stage: str) -> Path:
        """A link to the latest examples of a network."""
        return self.folder / "examples" / stage

    def transform(self, stage: str) -> Path:
        """A link to the TF-Transform graph of those examples."""
        return self.folder / "examples" / f"{stage}-transform"


def point(link: Path, target: Path) -> None:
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


def follow(link: Path) -> Path:
    """Where a link leads. Any other path leads to itself."""
    if not is_remote(link):
        return link.resolve()
    with reaching(link):
        if not link.is_file() or link.stat().st_size > _LONGEST_LINK:
            return link
        scheme, _, folder = str(link.parent).partition("://")
        return place(f"{scheme}://{os.path.normpath(f'{folder}/{remote_text(link).strip()}')}")
