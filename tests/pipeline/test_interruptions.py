"""Whenever a run is cut short, a reader sees a whole bundle and the next run carries on."""

import contextlib
import multiprocessing
import random
import resource
import signal
import time
from types import SimpleNamespace

import psutil
import pytest

from nextwatch.bundles.bundle import Bundle
from nextwatch.runs.history import past_runs
from nextwatch.schemas.summary import RunSummary
from tests.nights import Nights, rerun, run_within

KILLS = 20


@pytest.fixture(scope="module")
def start():
    """Starts a run in a fork of a process that has only imported TFX, which saves seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["tests.nights", "nextwatch.pipeline.dag", "nextwatch.pipeline.local"]
    )

    def started(service, days, largest_file=resource.RLIM_INFINITY):
        process = context.Process(target=run_within, args=(service, days, largest_file))
        process.start()
        return process

    return started


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    service = Nights.of(tmp_path_factory.mktemp("interruptions"), days=6)
    service.run(5)
    service.save()
    return service


@pytest.fixture(scope="module")
def undisturbed(start, first_night):
    """The second night: its stages, its bundle's manifest, and the ports that it listened on."""
    watched, listening = psutil.Process((process := start(first_night, 6)).pid), []
    while process.is_alive():
        with contextlib.suppress(psutil.Error):
            listening += [c for c in watched.net_connections() if c.status == psutil.CONN_LISTEN]
        time.sleep(0.05)
    assert process.exitcode == 0
    summary = RunSummary.read(max(first_night.output.runs.iterdir()))
    manifest = Bundle.open(summary.bundle).manifest
    return SimpleNamespace(stages=summary.stages, manifest=manifest, listening=listening)


@pytest.fixture
def service(first_night, undisturbed):
    first_night.restore()
    return first_night


def await_stage(process, service, runs_before, place):
    """Until the new run has got to the stage in that place."""
    while process.is_alive():
        if (new := past_runs(service.output)[runs_before:]) and len(new[0].stages) >= place:
            return
        time.sleep(0.005)


def assert_as_if_undisturbed(summary, undisturbed):
    own, expected = Bundle.open(summary.bundle).manifest, undisturbed.manifest
    assert summary.live
    for name, checksum in expected.checksums.items():
        assert own.checksums[name] == checksum or not name.startswith("logs/")
    for probe, other in zip(own.probes, expected.probes, strict=True):
        assert probe.scores == pytest.approx(other.scores, abs=1e-3)


def test_twenty_kills_at_random_moments_lose_nothing(start, service, undisturbed):
    draw, stages = random.Random(0), undisturbed.stages
    # Every stage gets one, in order, since a finished stage is not run again. The spare places are
    # for the runs that end before their kill.
    places = sorted([*range(len(stages)), *draw.choices(range(len(stages)), k=KILLS - len(stages))])
    places += draw.choices(range(len(stages) // 2), k=KILLS)
    old, finished, killed = service.live, set(), 0
    while killed < KILLS:
        place = places.pop(0)
        runs_before, process = len(past_runs(service.output)), start(service, 6)
        await_stage(process, service, runs_before, place)
        time.sleep(draw.uniform(0, stages[place].seconds))
        process.kill()
        process.join()
        killed += process.exitcode == -signal.SIGKILL
        assert process.exitcode in (0, -signal.SIGKILL)
        assert service.live == old or service.live.startswith("20260307")
        attempt = past_runs(service.output)[-1]
        assert not finished & rerun(attempt)
        finished |= {stage.name for stage in attempt.stages}

    resumed = service.run(6)
    assert rerun(resumed) == set()
    assert_as_if_undisturbed(resumed, undisturbed)
    assert not list(service.output.bundles.glob(".*"))


def test_writes_that_fail_lose_nothing(start, service, undisturbed):
    """A limit on the size of a file fails a write as a full disk does, and needs no root."""
    old, size = service.live, service.output.metadata.stat().st_size
    for largest_file in (100, size):
        (process := start(service, 6, largest_file)).join()
        assert process.exitcode
        assert service.live == old
    assert_as_if_undisturbed(service.run(6), undisturbed)


def test_a_run_opens_no_port(undisturbed):
    assert undisturbed.listening == []
