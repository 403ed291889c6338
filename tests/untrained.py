"""Bundles with a run's logs and counts but no networks, which is all that an update reads."""

from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa

from nextwatch.bundles.bundle import Bundle, logs_table
from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.features.log_store import LogStore
from nextwatch.logs.recent import Recent
from nextwatch.models.candidate.video_vectors import write_video_vectors
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.manifest import Manifest
from nextwatch.schemas.profile import Profile
from nextwatch.schemas.time import DAY, to_datetime, to_moment
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.removed import apply_catalogue
from nextwatch.serving.request import Request
from nextwatch.serving.sources import source_names
from nextwatch.serving.sources.stored import StoredSources
from nextwatch.storage.files import checksum, copy, remove_tree, sizes_in
from nextwatch.updates.update import catch_up
from tests.jobs import Jobs
from tests.tiny_logs import as_rows, to_logs


def run_untrained(config_file, as_of=None):
    """Reads the logs now. Returns what publishes the bundle."""
    jobs = Jobs(config_file, as_of)
    store, config, sources = jobs.store, jobs.config, jobs.counts(whole_window=True)
    header = Manifest(
        version=f"{to_datetime(store.as_of):%Y%m%dT%H%M%SZ}-{jobs.window.digest[:10]}",
        as_of=to_datetime(store.as_of),
        made=datetime.now(UTC),
        has_ranker=config.has_ranker,
        sources=source_names(config.serving.sources),
        config=config,
        checksums={},
    )

    def assemble(draft):
        store.export(draft / "logs", earlier=True)
        copy(sources, draft / "sources")
        copy(jobs.folder("stats"), draft / "logs")
        copy(jobs.folder("window") / Profile.file, draft / Profile.file)
        write_video_vectors(draft, pa.array([], pa.string()), np.empty((0, 1), "f4"), range(1))
        checksums = {name: checksum(draft / name) for name in sizes_in(draft)}
        return header.model_copy(update={"checksums": checksums})

    def publish():
        prepare, registry = (
            partial(apply_catalogue, store.catalogue),
            Registry(Output(config.output)),
        )
        registry.publish(header, assemble, prepare, dated=True, catch_up=partial(catch_up, config))
        for name in ("logs", "window", "stats", sources.name):
            remove_tree(config.output / name)
        return header.version

    return publish


def knowledge(config_file):
    """All that the live bundle knows, by id."""
    bundle = Bundle.open(Output(load_config(config_file).output).current)
    folder, manifest, config = bundle.folder, bundle.manifest, bundle.manifest.config
    store = LogStore(
        folder / "logs",
        config,
        to_moment(manifest.as_of),
        folder / "logs" if manifest.has_ranker else None,
        removed=manifest.removed and folder / manifest.removed,
        recent=Recent.read(config.max_user_events, partial(logs_table, folder, manifest)),
    )
    known = {"end": store.as_of, "catalogue": store.catalogue.videos.to_pylist()}
    for shard in range(store.summary.shards):
        for name, table in to_logs(store.activity(shard).without_strangers()).items():
            known.setdefault(name, []).extend(table.to_pylist())
    for name in known.keys() - {"end", "catalogue"}:
        known[name].sort(key=lambda row: row["user"])
    return known | _counts(store, StoredSources(folder / "sources", store.catalogue), manifest)


def _counts(store, stored, manifest):
    corpus = stored.corpus(stored.ends[-1])
    sources = stored.counted(manifest.sources, corpus, store.config)
    context = {own.source: "tv" for own in store.config.watches.attributes}
    nobody = Funnel(corpus, sources).nominations(Request(store.as_of).moment(store, None))
    offered = corpus.videos.filter(nobody.admits_videos(corpus.videos)).sort()
    known, rows = {"offered": offered.to_pylist()}, corpus.rows(offered)[None]
    for source in sources:
        requests = [
            Request(store.as_of, history=[own], context=context) for own in known["offered"]
        ]
        signals = [source.scores(own.moment(store, None)).signals(rows) for own in requests]
        known[source.name] = np.array(signals)
    if store.stats:
        totals = store.stats.engagement(offered, np.full(len(offered), store.as_of), 7 * DAY)
        known["totals"] = as_rows(vars(totals))
    return known


def assert_alike(known, expected):
    assert known.keys() == expected.keys()
    for name, own in known.items():
        if isinstance(own, np.ndarray):
            np.testing.assert_allclose(own, expected[name], atol=1e-4, err_msg=name)
        else:
            assert own == expected[name], name
