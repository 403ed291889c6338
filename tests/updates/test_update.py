"""`nextwatch update` on bundles without networks: what it reads, shares, refuses and survives."""

import os
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextwatch.bundles.bundle import Bundle
from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import KEPT_UPDATES, Registry
from nextwatch.logs.readers import reader
from nextwatch.runs.forgetting import forget
from nextwatch.schemas.config_file import load_config
from nextwatch.storage.files import copy, sizes_in, to_path
from nextwatch.storage.locks import run_lock
from nextwatch.updates.update import update
from tests.commands import json_lines, python
from tests.faults import failing
from tests.s3 import local_s3
from tests.tiny_logs import Logs, event
from tests.untrained import assert_alike, knowledge, run_untrained

VIDEOS = [{"id": video, "channel": "c"} for video in "abcdefghij"]
SETTINGS = {"videos.partial": "auto", "shards": 2, "serving.rewatch": False, "gate.enabled": True}


def watches(start, videos="abcdefghij", users=40, seconds=60):
    return [
        event(
            f"u{n}",
            videos[(n + round(24 * start)) % len(videos)],
            start + n / 1e4,
            watch_time=seconds,
        )
        for n in range(users)
    ]


@dataclass(frozen=True)
class Service:
    folder: Path

    @property
    def config_file(self):
        return self.folder / "nextwatch.yaml"

    @property
    def config(self):
        return load_config(self.config_file)

    @property
    def registry(self):
        return Registry(Output(self.config.output))

    def export(self, name, rows):
        pq.write_table(pa.Table.from_pylist(rows), file := self.folder / f"{name}.parquet")
        return file

    def update(self, start):
        self.export(f"watches/at-{start}", watches(start))
        return update(self.config)

    def history(self, user="u0"):
        return [
            row["video"] for row in knowledge(self.config_file)["watches"] if row["user"] == user
        ]

    def as_a_run_knows_it(self):
        other = shutil.copytree(self.folder, f"{self.folder}-run", ignore=lambda *_: ["out"])
        run_untrained(config_file := Path(other, "nextwatch.yaml"))()
        return knowledge(config_file)


def trained_with(folder, settings):
    rows = [row for start in range(4) for row in watches(start)]
    run_untrained(Logs(rows, videos=VIDEOS, settings=SETTINGS | settings).write(folder))()
    return Service(folder)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trained_with(tmp_path_factory.mktemp("trained"), {})


@pytest.fixture
def service(trained, tmp_path):
    return Service(shutil.copytree(trained.folder, tmp_path / "service", symlinks=True))


def test_it_reads_only_new_files_and_shares_the_others(service, monkeypatch):
    service.update(3.1)
    opened, original = set(), reader.open_source
    monkeypatch.setattr(
        reader, "open_source", lambda file, *rest: opened.add(file.name) or original(file, *rest)
    )
    os.utime(service.folder / "watches" / "0.parquet")
    summary = service.update(3.2)
    assert opened == {"at-3.2.parquet"}
    assert (summary.tables["watches"].files, summary.tables["watches"].rows) == (1, 40)
    run, live = (
        service.registry.folder(service.registry.live_run()),
        service.registry.output.current,
    )
    shared = {name for name in sizes_in(run) if (run / name).samefile(live / name)}
    assert sizes_in(run).keys() - shared == {
        "manifest.json",
        "logs/files.parquet",
        "sources/corpus.parquet",
    }


def test_it_loads_no_framework(service):
    service.export("watches/more", watches(3.1))
    done = python("-X", "importtime", "-m", "nextwatch", "update", service.config_file)
    assert "40 rows from 1 file" in done.stdout
    assert not {"tensorflow", "apache_beam", "tfx", "keras"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("rows", "status", "message"),
    [
        ([{"who": "u0"}], 2, r"broken.parquet, column 'user'"),
        ([row | {"user": None} for row in watches(3.2)], 2, "40 of 40 rows cannot be used"),
        (watches(3.2, seconds=60_000), 3, "1,000 times larger than before: another unit?"),
    ],
)
def test_a_takedown_goes_through_beside_broken_events(service, command, rows, status, message):
    before, broken = service.history(), service.export("watches/broken", rows)
    service.export("videos/0", VIDEOS[1:])
    assert message in command("update", service.config_file, status=status)
    assert knowledge(service.config_file)["offered"] == list("bcdefghij")
    assert service.history() == before
    assert message in command("update", service.config_file, status=status)

    service.export(f"watches/{broken.stem}", watches(3.2))
    command("update", service.config_file)
    assert_alike(knowledge(service.config_file), service.as_a_run_knows_it())


def test_a_broken_file_holds_up_no_other_and_costs_no_event(service):
    service.update(3.1)
    before = service.history()
    (service.folder / "watches" / "at-3.1.parquet").write_bytes(b"PAR1 half written")
    assert "at-3.1.parquet" in service.update(3.2).problems[0]
    assert service.history()[:-1] == before


def test_neither_a_shrunken_catalogue_nor_vanished_logs_empty_the_bundle(service):
    before = service.history()
    service.export("videos/0", VIDEOS[:2])
    (service.folder / "watches" / "0.parquet").unlink()
    catalogue, logs = service.update(3.1).problems
    assert "offers only 2 of the live bundle's 10 videos" in catalogue
    assert "now hold 40 rows, and held 160" in logs
    assert len(knowledge(service.config_file)["offered"]) == 10
    assert service.history()[:-1] == before


def test_unusable_rows_of_the_catalogue_take_nothing_down(service):
    service.export(
        "videos/0", [row | {"channel": "c" * 70_000 * (n < 2)} for n, row in enumerate(VIDEOS)]
    )
    assert "videos: 2 of 10 rows cannot be used" in service.update(3.1).problems[0]
    assert len(knowledge(service.config_file)["offered"]) == 10


def test_strays_wait_until_the_data_reaches_them(service, command):
    service.export("watches/stray", [event("u0", "j", 9, watch_time=60)])
    assert "1 dated beyond the end" in command("update", service.config_file)
    assert len(service.history()) == 4
    assert "future" in command("update", service.config_file, "--as-of", "2206-03-11", status=2)
    assert "1 row from 1 file" in command("update", service.config_file, "--as-of", "2026-03-11")
    assert service.history()[4:] == ["j"]


def test_a_window_and_a_limit_keep_older_watches_from_being_offered(tmp_path):
    service = trained_with(tmp_path, {"split.window": "2.5d", "max_user_events": 4})
    service.export("watches/late", [event("u1", "j", 0.1, watch_time=60)])
    for start in (3.05, 3.1):
        service.update(start)
    assert_alike(known := knowledge(service.config_file), service.as_a_run_knows_it())
    assert [row["video"] for row in known["earlier"] if row["user"] == "u1"] == ["b", "j", "f"]


def test_an_update_during_a_run_is_neither_blocked_nor_lost(service):
    service.export("watches/day", watches(4))
    with run_lock(service.config.output):
        publish = run_untrained(service.config_file)
        service.export("videos/0", VIDEOS[1:])
        during = service.update(4.1)
        service.export("watches/not yet", watches(4.2))
        version = publish()
    assert (service.registry.live().run, service.registry.live().as_of) == (version, during.as_of)
    known = knowledge(service.config_file)
    (service.folder / "watches" / "not yet.parquet").unlink()
    assert_alike(known, service.as_a_run_knows_it())


def test_a_days_updates_are_one_step_for_rollback_and_prune(service, command):
    first = service.registry.live().version
    for hour in range(1, 7):
        service.update(3 + hour / 24)
    second = run_untrained(service.config_file)()
    for hour in range(7, 9):
        service.update(3 + hour / 24)
    assert len([*service.registry.output.bundles.iterdir()]) == 2 + KEPT_UPDATES + 2

    service.export("videos/0", VIDEOS[1:])
    assert f"is now {first}.6" in command("rollback", service.config_file)
    assert list(service.registry.state().withdrawn) == [second]
    assert "a" not in knowledge(service.config_file)["offered"]
    assert update(service.config).version == f"{first}.7"
    assert_alike(knowledge(service.config_file), service.as_a_run_knows_it())

    assert command("prune", service.config_file, "--keep", 1) == f"Removed bundle {second}\n"
    assert all(own.name.startswith(first) for own in service.registry.output.bundles.iterdir())
    assert command("rollback", service.config_file).endswith(f"is now {first}\n")


def test_no_kill_loses_anything(service, tmp_path):
    service.update(3.1)
    before = knowledge(service.config_file)
    service.export("watches/more", watches(3.2))
    service.export("videos/0", VIDEOS[1:])
    expected, outcomes = service.as_a_run_knows_it(), []
    for step in count(0, 4):
        own = Service(shutil.copytree(service.folder, tmp_path / str(step), symlinks=True))
        config, summary = own.config, None
        with failing(("kill", step)):
            summary = update(config)
        outcomes.append(Bundle.open(own.registry.output.current).manifest.version)
        if step % 4 == 0:
            assert_alike(
                knowledge(own.config_file), expected if outcomes[-1][-1] == "2" else before
            )
        update(config)
        assert_alike(knowledge(own.config_file), expected)
        assert not [*own.registry.output.bundles.glob(".*")]
        if summary:
            break
    assert len(outcomes) >= 20
    assert len(set(outcomes)) == 2


def test_in_a_bucket_nothing_is_copied_or_downloaded_twice(service, command):
    with local_s3() as server:
        settings = service.config_file.read_text().replace("path: w", "path: s3://bucket/w")
        (config_file := service.folder / "s3.yaml").write_text(f"{settings}output: s3://bucket/out")
        version, bucket = service.registry.live().version, to_path("s3://bucket")
        copy(service.registry.output.bundles, bucket / "out" / "bundles")
        (bucket / "out" / "current").write_text(f"bundles/{version}")
        earlier = Bundle.open(bucket / "out" / "current")
        for start in (3.1, 3.2):
            service.export(f"watches/at-{start}", watches(start))
            copy(service.folder / "watches", bucket / "watches")
            (summary,) = json_lines(command("update", config_file, "--json"))
        assert (summary["version"], summary["tables"]["watches"]["files"]) == (f"{version}.2", 1)
        assert not any(
            "shard" in name for name in sizes_in(bucket / "out/bundles" / f"{version}.2")
        )
        server.requests.clear()
        Bundle.open(bucket / "out" / "current", earlier)
        assert not any("shard" in request for request in server.requests)
        assert_alike(knowledge(config_file), service.as_a_run_knows_it())

        command("forget", config_file, "--user", "u0")
        assert "u0" not in {row["user"] for row in knowledge(config_file)["watches"]}
        assert command("rollback", config_file).endswith(f"is now {version}\n")
        assert "u0" not in {row["user"] for row in knowledge(config_file)["watches"]}


def test_no_kill_while_forgetting_breaks_a_bundle_or_mixes_up_users(service, tmp_path, command):
    service.update(3.1)
    others = [row for row in knowledge(service.config_file)["watches"] if row["user"] != "u0"]
    for step in count(0, 6):
        own = Service(shutil.copytree(service.folder, tmp_path / str(step), symlinks=True))
        output, erased = own.registry.output, None
        with failing(("kill", step)):
            erased = forget(output, pa.array(["u0"]))
        assert [r for r in knowledge(own.config_file)["watches"] if r["user"] != "u0"] == others
        forget(output, pa.array(["u0"]))
        assert knowledge(own.config_file)["watches"] == others
        assert not any(Bundle.open(each).manifest.replacing for each in output.bundles.iterdir())
        if erased:
            break
    assert step > 30


@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_an_update_is_as_private_as_the_bundles(service, mode):
    (output := service.registry.output).bundles.chmod(mode)
    service.update(3.1)
    recent = output.current / "logs" / "recent"
    modes = [own.stat().st_mode & 0o777 for own in (recent, recent / "watches.parquet")]
    assert modes == [mode, mode & 0o666]
