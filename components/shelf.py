"""The bundles of one output folder: which there are, which is live, and which were withdrawn."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from nextwatch.schemas.errors import InputError
from nextwatch.schemas.manifest import Manifest
from nextwatch.schemas.output import Output, follow, point
from nextwatch.schemas.storage import children, remove_tree, replace_text
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import to_moment
from nextwatch.serving.bundle import Bundle, read_manifest

UNFINISHED = ".unfinished-"
"""Starts the name of what a killed Publish leaves among the bundles."""
_TOLERATED_OVERLAP = 0.05
"""Of the hold-out. Without `--as-of`, a run's data does not end exactly a day after the last's."""


@dataclass(frozen=True)
class Shelf:
    output: Output

    def folder(self, bundle: Manifest) -> Path:
        return self.output.bundles / bundle.version

    def bundles(self) -> list[Manifest]:
        """Oldest first. A copy that someone keeps here under another name is not one of them."""
        found = [(folder.name, _manifest(folder)) for folder in children(self.output.bundles)]
        own = [manifest for name, manifest in found if manifest and manifest.version == name]
        return sorted(own, key=lambda bundle: (bundle.as_of, bundle.made or bundle.as_of))

    def clear_unfinished(self) -> None:
        for leftover in children(self.output.bundles):
            if leftover.name.startswith(UNFINISHED):
                # In a bucket it is a marker, beside the bundle that was being uploaded.
                bundle = leftover.with_name(leftover.name.removeprefix(UNFINISHED))
                if not (bundle / Manifest.file).exists():
                    remove_tree(bundle)
                remove_tree(leftover)

    def live(self) -> Manifest | None:
        return _manifest(follow(self.output.current))

    def make_live(self, bundle: Manifest) -> None:
        point(self.output.current, self.folder(bundle))

    def withdrawal(self, bundle: Manifest) -> Path:
        """A file that exists while the bundle is rolled back, so that no retry brings it back."""
        return self.output.bundles / f"{bundle.version}.withdrawn"

    def roll_back(self, version: str | None = None) -> Manifest:
        """To that bundle, or else to the one before the live one. Returns the new live bundle."""
        bundles, live = self.bundles(), self.live()
        versions = [bundle.version for bundle in bundles]
        if version is None:
            older = takewhile(lambda bundle: not live or bundle.version != live.version, bundles)
            target = self._last_standing(list(older))
        else:
            target = bundles[versions.index(version)] if version in versions else None
        if not target:
            wanted = f"bundle {version!r}" if version else "earlier bundle"
            known = ", ".join(versions) or "none"
            raise InputError(f"{self.output.bundles}: there is no {wanted}; known: {known}")
        Bundle.open(self.folder(target))
        if live and live.version in versions[versions.index(target.version) + 1 :]:
            replace_text(self.withdrawal(live), f"Rolled back to {target.version}\n")
        self.withdrawal(target).unlink(missing_ok=True)
        self.make_live(target)
        return target

    def base_for(self, window: Window) -> Manifest | None:
        """The bundle that training may continue from: one that has not seen the hold-out."""
        if window.cutoff is None:
            return None
        latest = window.cutoff + _TOLERATED_OVERLAP * (window.as_of - window.cutoff)
        if (live := self.live()) and to_moment(live.as_of) <= latest:
            return live
        # The live one is newer in a rerun, which must find the same base to find its cache.
        return self._last_standing([b for b in self.bundles() if to_moment(b.as_of) <= latest])

    def _last_standing(self, bundles: list[Manifest]) -> Manifest | None:
        return next((b for b in reversed(bundles) if not self.withdrawal(b).exists()), None)


def _manifest(folder: Path) -> Manifest | None:
    with suppress(InputError):
        return read_manifest(folder)
    return None
