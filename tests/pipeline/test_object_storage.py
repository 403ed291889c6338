"""Inputs, artifacts and bundles in S3, as a server on this machine plays it."""

import gzip
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import boto3
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from nextwatch.bundles import changes
from nextwatch.bundles.output import resolve_link, set_link
from nextwatch.errors import InputError
from nextwatch.serving import Recommender
from nextwatch.storage import locks
from nextwatch.storage.files import children, copy, local_for_reading, sizes_in, to_path
from tests.commands import json_lines
from tests.jobs import records_in
from tests.nights import Nights, date, rerun
from tests.s3 import each_request_failing, local_s3


@pytest.fixture(scope="module", autouse=True)
def s3():
    with local_s3() as server:
        yield server


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """The first day is a gzipped CSV file, and a marker lies among the folders."""
    service = Nights.of(tmp_path_factory.mktemp("s3"), days=6, output="s3://bucket/out")
    local = service.run(5, f"output={service.folder / 'out'}", until="examples")
    with gzip.open(service.file(0).with_suffix(".csv.gz"), "wb") as text:
        pyarrow.csv.write_csv(pq.ParquetFile(service.file(0)).read(), text)
    service.file(0).unlink()
    (service.folder / "watches" / "_SUCCESS").write_text("done")
    copy(service.folder / "watches", to_path("s3://bucket/watches"))
    settings = service.config_file.read_text()
    service.config_file.write_text(settings.replace("path: watches", "path: s3://bucket/watches"))
    return SimpleNamespace(
        service=service, local=local, first=service.run(5), second=service.run(6)
    )


def test_the_records_equal_those_from_local_files(nights):
    def records(run):
        with local_for_reading(run.output_of("CandidateExamples")) as folder:
            return records_in(children(folder / "Split-train"))

    assert str(nights.first.output_of("CandidateExamples")).startswith("s3://bucket/out/")
    assert records(nights.first) == records(nights.local) != []


def test_the_live_bundle_recommends_and_continued_from_the_one_before(nights, command):
    (row,) = json_lines(
        command("recommend", "s3://bucket/out/current", "--history", "a", "-k", 1, "--json")
    )
    assert (row["video"], row["version"]) == ("b", nights.second.bundle.name)
    assert nights.second.training["candidate"].origin.start == f"from {nights.first.bundle.name}"


def test_a_rerun_is_cached_and_a_glob_finds_the_same_files(nights, command):
    assert rerun(nights.service.run(6)) == set()
    pattern = ("--set", "watches.path=s3://bucket/watches/dt=*/part-*")
    (found,) = json_lines(command("check", nights.service.config_file, *pattern, "--json"))
    assert found["watches"]["rows"] == nights.second.logs.tables["watches"].rows


def test_an_upload_that_stops_halfway_publishes_nothing(nights, command, monkeypatch):
    def failing(source, target):
        if str(target).startswith("s3://") and "index" in target.parts:
            raise OSError("the connection broke")
        copy(source, target)

    service, before = nights.service, sizes_in(nights.service.output.bundles)
    monkeypatch.setattr(changes, "copy", failing)
    options = ("--as-of", date(6), "--set", "serving.candidates=9")
    assert "connection broke" in command("run", service.config_file, *options, status=1)
    assert Recommender.load(service.output.current).manifest.version == nights.second.bundle.name
    assert sizes_in(service.output.bundles) != before
    command("prune", service.config_file, "--keep", 9)
    assert sizes_in(service.output.bundles) == before


@pytest.mark.parametrize(
    "arguments", [["rollback"], ["prune", "--keep", "1"]], ids=lambda own: own[0]
)
def test_any_request_that_fails_is_an_error_or_changes_nothing(nights, s3, arguments):
    """A sample of them. `make test-storage-faults` tries them all, and those of a run."""
    command, *options = arguments
    assert each_request_failing(s3, command, nights.service.config_file, *options, step=37) > 20


def test_a_lease_that_was_lost_is_not_renewed_and_stops_its_holder(monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)
    folder = to_path("s3://bucket/lost/.locks")
    stalled = locks.Lease.take(folder)
    time.sleep(0.6)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 60.0)
    successor, before = locks.Lease.take(folder), [own.read_text() for own in children(folder)]
    for step in (stalled.renew, stalled.confirm):
        with pytest.raises(InputError, match="lost its lock"):
            step()
    stalled.release()
    assert [own.read_text() for own in children(folder)] == before
    successor.confirm()


def test_rollback_lineage_and_pruning_work_there(nights, command):
    service = nights.service
    (found,) = json_lines(command("runs", service.config_file, "--lineage", "current", "--json"))
    assert len(found["files"]) == 6
    command("rollback", service.config_file)
    assert service.live == nights.first.bundle.name
    command("rollback", service.config_file, "--to", nights.second.bundle.name)
    command("prune", service.config_file, "--keep", 1)
    assert not sizes_in(nights.first.bundle)
    assert not sizes_in(nights.first.output_of("CandidateExamples"))
    assert service.live == nights.second.bundle.name


def test_a_lease_keeps_a_second_run_out_until_the_first_ends_or_dies(monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 3.0)
    output = to_path("s3://bucket/locked")
    with locks.run_lock(output):
        time.sleep(3.5)
        with pytest.raises(InputError, match="another run is using"), locks.run_lock(output):
            pass
    locks.Lease.take(output / ".locks")  # As a run that is then killed.
    with pytest.raises(InputError, match="another run is using"), locks.run_lock(output):
        pass
    time.sleep(3.1)
    with locks.run_lock(output):
        pass


def test_a_link_can_be_followed_while_it_is_moved():
    link = to_path("s3://bucket/moving/current")
    set_link(link, link.with_name("0"))
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(lambda: [set_link(link, link.with_name(str(n))) for n in range(100)])
        while not moving.done():
            assert resolve_link(link).name.isdigit()
    assert resolve_link(link).name == "99"


@pytest.mark.parametrize("setting", ["output=s3://absent/out", "watches.path=s3://absent/logs"])
def test_a_bucket_that_is_not_there_is_named_and_not_made(nights, command, setting):
    assert "s3://absent" in command("run", nights.service.config_file, "--set", setting, status=2)
    assert [own["Name"] for own in boto3.client("s3").list_buckets()["Buckets"]] == ["bucket"]
