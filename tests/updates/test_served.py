"""What a trained bundle serves after an update, and what is left of a user who is forgotten."""

import gzip
import hashlib
import re
import shutil
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from nextwatch.bundles.output import Output
from nextwatch.schemas.config_file import load_config
from nextwatch.serving import Recommender
from nextwatch.serving.http.live import LiveBundle
from tests.commands import json_lines


@pytest.fixture
def config_file(service_run, tmp_path):
    folder = shutil.copytree(service_run.config_file.parent, tmp_path / "service", symlinks=True)
    return folder / service_run.config_file.name


def add_watches(config_file, pairs, after):
    """Of users and videos, a minute later."""
    config = load_config(config_file).watches
    folder = config_file.parent / "logs" / "watches"
    model = pq.read_table(max(folder.rglob("*.parquet")), partitioning=None)
    time = {config.time: after + timedelta(minutes=1)}
    rows = [model[:1].to_pylist()[0] | time | {config.user: u, config.video: v} for u, v in pairs]
    pq.write_table(pa.Table.from_pylist(rows, model.schema), folder / "later.parquet")


def test_a_server_takes_up_watches_uploads_and_takedowns_with_the_same_networks(
    config_file, command
):
    live = LiveBundle(config_file.parent / "out" / "current")
    old, config = live.recommender, load_config(config_file).videos
    watched, liked = (row["video"] for row in old.recommend("u3", k=2))
    catalogue = pq.read_table(file := config_file.parent / "logs" / "videos.parquet")
    twin = catalogue.to_pylist()[100]
    upload = twin | {config.id: "upload", config.uploaded: old.manifest.as_of}
    pq.write_table(
        pa.concat_tables([catalogue, pa.Table.from_pylist([upload], catalogue.schema)]), file
    )
    viral = [(f"fan{n}", "viral") for n in range(300)]
    add_watches(config_file, [("u3", watched), *viral], old.manifest.as_of)
    offered = [own for own in catalogue[config.id].to_pylist() if own != liked]
    only = f"videos.where={{{config.id}: [{', '.join([*offered, 'upload'])}]}}"
    printed = command("update", config_file, "--set", only)
    assert "301 rows from 1 file" in printed

    live.refresh()
    new = live.recommender
    assert (live.problem, new.manifest.version) == (None, f"{old.manifest.version}.1")
    assert new.funnel.ranker is old.funnel.ranker
    assert new.funnel.sources[-1].queries.args[0] is old.funnel.sources[-1].queries.args[0]
    assert new.watched("u3")[-1]["video"] == watched
    everything = [row["video"] for row in new.recommend("u3", k=1_000)]
    assert {"upload", "viral"} <= set(everything)
    assert watched not in everything
    assert liked not in everything or liked not in catalogue[config.id].to_pylist()
    assert "viral" in [row["video"] for row in new.recommend(rank=False)]
    assert twin[config.id] in [row["video"] for row in new.similar("upload", k=20)]
    assert "fan7" in pa.concat_tables(new.recommend_all(k=1))["user"].to_pylist()
    assert f"as {new.manifest.version}" in command("runs", config_file)
    assert json_lines(command("runs", config_file, "--json"))[0]["updated_until"]
    assert "Ingest" in command("runs", config_file, "--lineage", "current")


def files_naming(folder, user):
    """Parquet is decoded and gzip unpacked. Other formats here are stored as they are."""
    word, found = re.compile(rb"(?<![a-zA-Z0-9])%s(?![0-9])" % user.encode()), []
    for file in (own for own in folder.rglob("*") if own.is_file()):
        if file.suffix == ".parquet":
            texts = [own for own in pq.ParquetFile(file).read().columns if own.type == pa.string()]
            held = " ".join(filter(None, (t for own in texts for t in pc.unique(own).to_pylist())))
            held = held.encode()
        else:
            held = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        found += [file.name] * bool(word.search(held))
    return set(found)


def test_a_forgotten_user_is_in_no_file_and_does_not_come_back(config_file, service_run, command):
    output, summary = Output(load_config(config_file).output), service_run.summary
    before = Recommender.load(output.current)
    users = [summary.evaluation.samples[-1].user, before.manifest.probes[-1].user]
    add_watches(config_file, [(user, "v100") for user in (*users, "u3")], before.manifest.as_of)
    command("update", config_file)
    lists = Recommender.load(output.current).recommend("u3")
    named = files_naming(output.folder, users[0]) | files_naming(output.folder, users[1])
    assert {"report.html", "manifest.json", "watches.parquet", "users.parquet"} < named

    (ids := config_file.with_name("ids.txt")).write_text(f"{users[1]}\n\nnobody\n")
    printed = command("forget", config_file, "--user", users[0], "--users-file", ids)
    assert "In no bundle  'nobody'." in printed
    assert hashlib.sha256(users[0].encode()).hexdigest() in output.forgotten.read_text()
    assert [files_naming(output.folder, user) for user in users] == [set(), set()]
    (after := Recommender.load(output.current)).warm_up()
    assert after.watched(users[0]) == []
    assert after.watched("u3") == [*before.watched("u3"), after.watched("u3")[-1]]
    assert after.recommend("u3")[0]["video"] in [row["video"] for row in lists]

    add_watches(config_file, [(user, "v101") for user in users], after.manifest.as_of)
    command("update", config_file)
    command("rollback", config_file)
    Recommender.load(output.current).warm_up()
    (config_file.parent / "logs" / "searches" / "bad.csv").write_text(
        f"user_id,searched_at,query\n{users[0]},never,cats\n"
    )
    command("run", config_file, "--until", "examples")
    assert [files_naming(output.folder, user) for user in users] == [set(), set()]
