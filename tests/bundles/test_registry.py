"""Runs, retries, backfills, rollbacks and pruning in any order, with kills and storage errors.

Training is a stand-in that writes two small files. All else is the real registry on a real disk.
"""

import shutil
import tempfile
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from nextwatch.bundles import changes
from nextwatch.bundles.bundle import Bundle
from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.schemas.manifest import LAST_USERS, Manifest
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import to_datetime
from nextwatch.storage.files import checksum, sizes_in
from tests.faults import failing
from tests.tiny_logs import Logs, day, event

CONFIG = Logs([event("ann", "a", 0)]).config
FAULTS = st.none() | st.tuples(st.sampled_from(["kill", "error"]), st.integers(0, 60))


@dataclass(frozen=True)
class Run:
    night: int
    data: int
    """Which export of that night."""
    training: int
    base: str | None

    @property
    def fingerprint(self):
        return f"{self.night}/{self.data}"

    @property
    def version(self):
        return f"{to_datetime(day(self.night)):%Y%m%dT%H%M%SZ}-{self.training}"

    def publish(self, registry, prepare):
        header = Manifest(
            version=self.version,
            as_of=to_datetime(day(self.night)),
            made=to_datetime(self.training),
            has_ranker=False,
            config=CONFIG,
            fingerprint=self.fingerprint,
            bases=[self.base] if self.base else [],
            last_active=[day(self.night) - 1] * LAST_USERS,
            checksums={},
        )

        def assemble(draft):
            (draft / "model").mkdir()
            for name in ("model/weights", "logs"):
                (draft / name).write_text(self.version + name)
            checksums = {name: checksum(draft / name) for name in sizes_in(draft)}
            return header.model_copy(update={"checksums": checksums})

        return registry.publish(header, assemble, prepare, dated=True)


class Operations(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.registry = Registry(Output(Path(tempfile.mkdtemp())))
        self.numbers, self.runs, self.under_way = count(1), {}, None
        self.been_live, self.withdrawn, self.barred = [], set(), {}
        self.catalogue = 0

    def teardown(self):
        shutil.rmtree(self.registry.output.folder)

    @property
    def live(self):
        link = self.registry.output.current
        return link.resolve().name if link.is_symlink() else None

    @property
    def stored(self):
        return [bundle.version for bundle in self.registry.bundles()]

    def prepare(self, bundle, manifest):
        with changes.drafting(bundle.parent) as scratch:
            (draft := scratch / "removed").write_text(str(self.catalogue))
            changes.set_removed(bundle, manifest, draft)

    def went_live(self, version):
        manifest = self.registry.live()
        assert (self.registry.folder(manifest) / manifest.removed).read_text() == str(
            self.catalogue
        )
        self.been_live = [*(own for own in self.been_live if own != version), version]
        self.withdrawn.discard(version)
        self.barred.pop(version, None)

    @rule()
    def a_video_is_taken_down(self):
        self.catalogue += 1

    @precondition(lambda self: not self.under_way)
    @rule(nights_on=st.integers(-2, 2))
    def start_a_night_a_backfill_or_a_correction(self, nights_on):
        night = max((run.night for run in self.runs.values()), default=10) + nights_on
        window = Window(
            as_of=day(night), cutoff=day(night - 1), training_watches=1, holdout_users=1
        )
        base = self.registry.base_for(window)
        assert not base or base.version not in self.withdrawn
        self.under_way = Run(night, next(self.numbers), next(self.numbers), base and base.version)

    @precondition(lambda self: self.runs and not self.under_way)
    @rule(data=st.data(), cached=st.booleans())
    def start_a_retry(self, data, cached):
        run = data.draw(st.sampled_from(list(self.runs.values())))
        self.under_way = run if cached else replace(run, training=next(self.numbers))

    @precondition(lambda self: self.under_way)
    @rule(fault=FAULTS)
    def finish_the_run(self, fault):
        run, before, self.under_way = self.under_way, self.live, None
        self.runs[run.version] = run
        is_barred = run.version not in self.been_live and (
            run.version in self.withdrawn
            or run.base in self.withdrawn
            or run.fingerprint in self.barred.values()
        )
        is_backfill = before and run.night < self.runs[before].night
        with failing(fault):
            run.publish(self.registry, self.prepare)
        expected = before if is_barred or is_backfill else run.version
        assert self.live == expected or (fault and self.live == before)
        assert fault or run.version in self.stored
        if self.live != before:
            self.went_live(run.version)
        if is_barred and run.version in self.registry.state().withdrawn:
            self.withdrawn.add(run.version)

    @precondition(lambda self: len(self.been_live) > 1)
    @rule(steps=st.integers(1, 3), named=st.booleans(), fault=FAULTS)
    def roll_back(self, steps, named, fault):
        earlier = [own for own in self.been_live[:-1] if own in self.stored]
        if earlier:
            target = earlier[-min(steps, len(earlier)) if named else -1]
            self.move_to(target, target if named else None, fault)

    @precondition(lambda self: self.withdrawn)
    @rule(data=st.data(), fault=FAULTS)
    def take_a_rollback_back(self, data, fault):
        if stored := sorted(self.withdrawn & set(self.stored)):
            self.move_to(target := data.draw(st.sampled_from(stored)), target, fault)

    def move_to(self, target, named, fault):
        before = self.live
        with failing(fault):
            self.registry.roll_back(named, self.prepare)
        assert self.live == target or (fault and self.live == before)
        if self.live == before:
            return
        if target in self.been_live:
            left = self.been_live[self.been_live.index(target) + 1 :]
        else:
            left = [own for own in self.been_live if self.runs[own].night > self.runs[target].night]
        self.been_live = [own for own in self.been_live if own not in left]
        self.barred |= {own: self.runs[own].fingerprint for own in left}
        gone = set(left)
        for version in self.stored:
            if self.runs[version].base in gone and version not in self.been_live:
                gone.add(version)
        self.withdrawn |= gone
        self.went_live(target)

    @rule(keep=st.integers(1, 3), fault=FAULTS)
    def prune(self, keep, fault):
        stored, planned = self.stored, self.registry.surplus(keep, [])
        with failing(fault):
            assert self.registry.prune(keep, []) == planned
        for version in [own for own in self.been_live if own in stored][-keep:]:
            Bundle.open(self.registry.output.bundles / version)
        history = self.registry.state().history
        assert set(self.been_live) - set(history) <= {own.version for own in planned}
        self.been_live = [own for own in self.been_live if own in history]
        if not fault:
            bundles = self.registry.bundles()
            assert len(bundles) <= keep
            claimed = {f"{b.version}/{n}" for b in bundles for n in (*b.checksums, Manifest.file)}
            assert set(sizes_in(self.registry.output.bundles)) == claimed

    @invariant()
    def the_live_bundle_is_whole_and_not_withdrawn(self):
        if self.been_live:
            assert Bundle.open(self.registry.output.current).manifest.version == self.been_live[-1]
        assert self.live not in self.withdrawn
        assert set(self.registry.state().withdrawn) == self.withdrawn


TestOperations = Operations.TestCase
TestOperations.settings = settings(max_examples=60, stateful_step_count=40)


@pytest.fixture
def registry(tmp_path):
    return Registry(Output(tmp_path))


def as_it_is(bundle, manifest):
    pass


@pytest.mark.parametrize("kind", ["kill", "error"])
def test_a_rollback_that_fails_at_any_step_is_all_or_nothing(tmp_path, kind):
    good, bad, outcomes = Run(1, 1, 1, None), Run(2, 2, 2, None), set()
    for step in range(40):
        registry = Registry(Output(tmp_path / str(step)))
        for run in (good, bad):
            run.publish(registry, as_it_is)
        with failing((kind, step)):
            registry.roll_back(None, as_it_is)
        outcomes.add(live := registry.live().version)
        retried = replace(bad, training=3).publish(registry, as_it_is)
        assert bool(retried.not_live) == (live == good.version)
    assert outcomes == {good.version, bad.version}


def test_a_rollback_outlasts_the_pruning_of_its_bundle(registry):
    for run in (Run(1, 1, 1, None), bad := Run(2, 2, 2, None)):
        run.publish(registry, as_it_is)
    registry.roll_back(None, as_it_is)
    assert [own.version for own in registry.prune(1, [])] == [bad.version]
    assert replace(bad, training=3).publish(registry, as_it_is).not_live == "it was rolled back"


def test_while_the_live_bundle_is_damaged_the_last_whole_one_is_not_pruned(registry):
    first, second, third = (Run(n, n, n, None).publish(registry, as_it_is) for n in (1, 2, 3))
    (third.bundle / "logs").write_text("")
    registry.prune(1, [])
    assert (first.bundle.exists(), second.bundle.exists()) == (False, True)


def test_repairing_a_bundle_leaves_others_files_in_it(registry):
    bundle = (run := Run(1, 1, 1, None)).publish(registry, as_it_is).bundle
    (bundle / "logs").write_text("")
    (bundle / "notes.txt").write_text("mine")
    run.publish(registry, as_it_is)
    Bundle.open(bundle)
    assert (bundle / "notes.txt").read_text() == "mine"
