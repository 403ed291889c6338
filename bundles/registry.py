"""The bundles of one output, and which is live. Whatever changes either goes through here.

A change happens at the moment when the link `current` moves. Before that, the state is saved twice:
as it holds while the link is at the old bundle, and as it holds at the new one. So a kill at any
point leaves the whole change or none of it.

The state knows only the bundles that runs published. Each stands for its updates too.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from nextwatch.bundles import changes
from nextwatch.bundles.bundle import Bundle, read_manifest
from nextwatch.bundles.output import Output, resolve_link, set_link
from nextwatch.errors import BrokenBundleError, InputError
from nextwatch.schemas.manifest import LAST_USERS, Manifest, run_of
from nextwatch.schemas.summary import Publication, Window
from nextwatch.schemas.time import HOUR, to_datetime, to_moment
from nextwatch.storage.files import (
    children,
    flush,
    is_file,
    is_remote,
    read_text,
    replace_text,
    sizes_in,
)
from nextwatch.storage.locks import Confirm, bundles_lock

_TOLERATED_OVERLAP = 0.05
"""Of the hold-out. Without `--as-of`, a run's data does not end exactly a day after the last's."""

Prepare = Callable[[Path, Manifest], None]
"""Brings a whole bundle up to date, just before it goes live."""
Draft = Callable[[Manifest, Path], Manifest | None]
"""Fills a local folder with the files in which an update differs from a bundle, if it does."""
KEPT_UPDATES = 3
"""Of each run. A server may still be loading the one before the newest."""


class State(BaseModel, extra="forbid"):
    history: list[str] = []
    """The versions that have been live and still stand, in that order."""
    withdrawn: dict[str, str | None] = {}
    """By version, with the fingerprint that no later bundle may have. It outlasts the bundle."""

    def with_live(self, version: str) -> "State":
        return State(
            history=[*(own for own in self.history if own != version), version],
            withdrawn={own: mark for own, mark in self.withdrawn.items() if own != version},
        )


_STATES = TypeAdapter(dict[str, State])
"""By the version that is live while each holds."""


@dataclass(frozen=True)
class Registry:
    output: Output

    def folder(self, bundle: Manifest) -> Path:
        return self.output.bundles / bundle.version

    def bundles(self) -> list[Manifest]:
        """Those that runs published, oldest first."""
        own = self._named(lambda name: name == run_of(name))
        return sorted(own, key=lambda bundle: (bundle.as_of, bundle.made))

    def updates(self, run: str) -> list[Manifest]:
        """Those that are left of a run's, oldest first."""
        return sorted(self._named(lambda name: name.startswith(f"{run}.")), key=_number)

    def strangers(self) -> list[Path]:
        """The other folders among them."""
        ours = {own.version for own in self._named(lambda name: True)}
        others = (own for own in children(self.output.bundles) if own.name not in ours)
        return [own for own in others if sizes_in(own)]

    def live(self) -> Manifest | None:
        return _manifest(resolve_link(self.output.current))

    def live_run(self) -> Manifest | None:
        """The live bundle as its run published it."""
        live = self.live()
        return _manifest(self.output.bundles / live.run) if live and live.update else live

    def state(self) -> State:
        live = self._live_version()
        if not is_file(self.output.state):
            return self._first_state(live)
        try:
            states = _STATES.validate_json(read_text(self.output.state))
        except ValidationError:
            raise InputError(
                f"{self.output.state} is damaged, or not ours. Move it away, and then roll back "
                "again any bundle that should stay out"
            ) from None
        if live in states:
            return states[live]
        latest = next(reversed(states.values()), State())  # The link was moved by hand.
        return latest.with_live(live) if live else latest

    def base_for(self, window: Window) -> Manifest | None:
        """The bundle that training may continue from: one that has not seen the hold-out."""
        if window.cutoff is None:
            return None
        latest = window.cutoff + _TOLERATED_OVERLAP * (window.as_of - window.cutoff)
        if (live := self.live_run()) and to_moment(live.as_of) <= latest:
            return live
        # The live one is newer in a rerun, which must find the same base to find its cache.
        standing = self._standing(self.state())
        return next((own for own in reversed(standing) if to_moment(own.as_of) <= latest), None)

    def publish(
        self,
        new: Manifest,
        assemble: Callable[[Path], Manifest],
        prepare: Prepare,
        *,
        dated: bool,
        catch_up: Draft = lambda *_: None,
    ) -> Publication:
        """Stores a bundle unless it is there, and makes it live unless something speaks against it.

        Args:
            new: Its manifest, as yet without checksums.
            assemble: Fills a local folder with its files, and gives the whole manifest.
            dated: Whether the run was told where its data ends, as a backfill is.
            catch_up: Updates it first if the live bundle is an update, so that none is lost.
        """
        with self.changing() as confirm:
            state, folder = self.state(), self.folder(new)
            if not_live := _why_withdrawn(new, state):
                state.withdrawn.setdefault(new.version, None)
                self._commit(state, confirm)
            elif self._is_behind(new, dated):
                not_live = "the live bundle has newer data"
            if not (manifest := _if_whole(folder)):
                with changes.drafting(self.output.bundles) as draft:
                    changes.store(draft, manifest := assemble(draft), folder)
            if not not_live:
                prepare(folder, manifest)
                is_updated = (live := self.live()) and live.update
                newest = is_updated and self._updated(read_manifest(folder), catch_up)
                self._commit(state.with_live(new.version), confirm, newest or folder)
        return Publication(bundle=folder, not_live=not_live)

    def update(self, draft: Draft) -> Manifest | None:
        """Makes an update of the live bundle live, if `draft` finds anything to change."""
        if not children(self.output.bundles):
            raise InputError(f"{self.output.bundles}: there is no bundle to update; run first")
        with self.changing() as confirm:
            self.output.require_free(self.output.current)
            live = read_manifest(resolve_link(self.output.current))
            if not (folder := self._updated(live, draft)):
                return None
            self._commit(self.state(), confirm, folder)
            for old in self.updates(live.run)[:-KEPT_UPDATES]:
                changes.remove(self.folder(old), old)
            return read_manifest(folder)

    def roll_back(self, version: str | None, prepare: Prepare) -> Manifest:
        """To that bundle, or else to the run that was live before. Those since are withdrawn."""
        if not children(self.output.bundles):
            raise InputError(f"{self.output.bundles}: there is no bundle; known: none")
        with self.changing() as confirm:
            state, bundles = self.state(), {own.version: own for own in self.bundles()}
            updates = {own.version: own for own in self.updates(run_of(version or ""))}
            target = (bundles | updates).get(version) if version else self._previous(state)
            if not target:
                wanted = f"bundle {version!r}" if version else "earlier bundle"
                known = (
                    ", ".join(own + " (withdrawn)" * (own in state.withdrawn) for own in bundles)
                    or "none"
                )
                raise InputError(f"{self.output.bundles}: there is no {wanted}; known: {known}")
            prepare(self.folder(target), Bundle.open(self.folder(target)).manifest)
            self._commit(_back_at(target, state, bundles), confirm, self.folder(target))
        return target

    def surplus(self, keep: int, spared: Collection[str]) -> list[Manifest]:
        """All but the last so many that were live, and the `spared` versions."""
        state, bundles = self.state(), self.bundles()
        stored = {own.version for own in bundles}
        kept = {*[own for own in state.history if own in stored][-keep:], *spared}
        if stored - kept and not _if_whole(self.output.current):
            standing = reversed(self._standing(state))
            kept.add(next((own.version for own in standing if _if_whole(self.folder(own))), ""))
        return [own for own in bundles if own.version not in kept]

    def prune(self, keep: int, spared: Collection[str]) -> list[Manifest]:
        with self.changing() as confirm:
            old, state = self.surplus(keep, spared), self.state()
            if old:
                gone = {own.version for own in old}
                state.history = [own for own in state.history if own not in gone]
                self._commit(state, confirm)
            for bundle in (own for run in old for own in (*self.updates(run.version), run)):
                confirm()
                changes.remove(self.folder(bundle), bundle)
        return old

    @contextmanager
    def changing(self) -> Iterator[Confirm]:
        """Nothing else changes a bundle meanwhile."""
        with bundles_lock(self.output.folder) as confirm:
            for leftover in changes.unfinished(self.output.bundles):
                changes.finish(leftover)
            yield confirm

    def _named(self, wanted: Callable[[str], bool]) -> list[Manifest]:
        """A copy that someone keeps here under another name is no bundle of ours."""
        folders = [own for own in children(self.output.bundles) if wanted(own.name)]
        return [own for at in folders if (own := _manifest(at)) and own.version == at.name]

    def _updated(self, before: Manifest, draft: Draft) -> Path | None:
        with changes.drafting(self.output.bundles) as scratch:
            if not (manifest := draft(before, scratch)):
                return None
            number = max(map(_number, self.updates(before.run)), default=0) + 1
            folder = self.output.bundles / f"{before.run}.{number}"
            changes.store_update(scratch, manifest, self.folder(before), folder)
        return folder

    def _commit(self, state: State, confirm: Confirm, bundle: Path | None = None) -> None:
        """Saves the state, and makes `bundle` live if there is one."""
        live = self._live_version()
        states = {live: self.state(), run_of(bundle.name): state} if bundle else {live: state}
        if bundle:
            self.output.require_free(self.output.current)
        confirm()
        replace_text(self.output.state, _STATES.dump_json(states, indent=2).decode())
        flush(self.output.state, self.output.folder)
        if bundle:
            set_link(self.output.current, bundle)
            flush(self.output.folder)

    def _live_version(self) -> str:
        link = self.output.current
        return run_of(resolve_link(link).name) if self.output.is_ours(link) else ""

    def _first_state(self, live: str) -> State:
        """Of an output from format 1, where a file beside a bundle marked it as withdrawn."""
        marks = [own.stem for own in children(self.output.bundles) if own.suffix == ".withdrawn"]
        versions = [own.version for own in self.bundles()]
        earlier = versions[: versions.index(live)] if live in versions else []
        state = State(
            history=[own for own in earlier if own not in marks],
            withdrawn={own: _end_of(own) for own in marks},
        )
        return state.with_live(live) if live else state

    def _standing(self, state: State) -> list[Manifest]:
        return [own for own in self.bundles() if own.version not in state.withdrawn]

    def _previous(self, state: State) -> Manifest | None:
        """The last that was live before, or else the newest older one, as last updated.

        Failing both, it is the live run's own bundle, if that has been updated.
        """
        live, standing = self.live_run(), {own.version: own for own in self._standing(state)}
        standing.pop(self._live_version(), None)
        older = [own for own in standing.values() if not live or own.as_of <= live.as_of]
        if earlier := [*older, *filter(None, map(standing.get, state.history))]:
            return [earlier[-1], *self.updates(earlier[-1].version)][-1]
        return live if live != self.live() else None

    def _is_behind(self, new: Manifest, dated: bool) -> bool:
        """Whether the live bundle has events from after the end of the new one's data.

        If the run read all there is, a few of those were strays, or of users who are now erased.
        """
        if not (live := self.live_run()) or live.version == new.version:
            return False
        times = live.last_active or [to_moment(live.as_of) - 1] * LAST_USERS
        latest = times[0] if dated else times[-1] - HOUR
        return to_datetime(latest) >= new.as_of and bool(_if_whole(self.output.current))


def _why_withdrawn(new: Manifest, state: State) -> str | None:
    if new.version in state.history:
        return None
    marks = set(state.withdrawn.values()) & {new.fingerprint or "", _end_of(new.version)}
    if bases := state.withdrawn.keys() & set(new.bases):
        return f"it continued from {min(bases)}, which was rolled back"
    return "it was rolled back" if marks or new.version in state.withdrawn else None


def _back_at(target: Manifest, state: State, bundles: dict[str, Manifest]) -> State:
    if target.run in state.history:
        later = state.history[state.history.index(target.run) + 1 :]
    else:
        later = [own for own in state.history if _end_of(own) > _end_of(target.run)]
    withdrawn = {own: _mark(own, bundles.get(own)) for own in later}
    for own in bundles.values():  # Oldest first, so that each follows its bases.
        if withdrawn.keys() & set(own.bases) and own.version not in state.history:
            withdrawn[own.version] = None
    history = [own for own in state.history if own not in later]
    return State(history=history, withdrawn=withdrawn | state.withdrawn).with_live(target.run)


def _mark(version: str, bundle: Manifest | None) -> str | None:
    """A bundle without a fingerprint stands for all that end at the same moment."""
    return (bundle and bundle.fingerprint) or _end_of(version)


def _number(update: Manifest) -> int:
    return int(update.version.rpartition(".")[2])


def _end_of(version: str) -> str:
    return version.partition("-")[0]


def _manifest(folder: Path) -> Manifest | None:
    try:
        return read_manifest(folder)
    except BrokenBundleError:
        return None


def _if_whole(folder: Path) -> Manifest | None:
    """An object in a bucket is never half written, so there a listing spares the download."""
    if is_remote(folder):
        manifest = _manifest(folder := resolve_link(folder))
        homes = {folder, folder.with_name(run_of(folder.name))}
        stored = {name for home in homes for name in sizes_in(home)}
        return manifest if manifest and manifest.checksums.keys() <= stored else None
    try:
        return Bundle.open(folder).manifest
    except BrokenBundleError:
        return None
