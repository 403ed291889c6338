"""The Sources stages: count what each source needs from the watches, shard by shard."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Flags, contiguous, flags, ints
from nextwatch.arrays.totals import Merger, summed
from nextwatch.components.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
    component,
)
from nextwatch.components.artifacts import Counts, Logs, TimeWindow, open_store
from nextwatch.components.jobs import collect
from nextwatch.evaluation.baselines import BASELINES
from nextwatch.features.corpus import Corpus, grown
from nextwatch.features.log_store import LogStore
from nextwatch.features.split import watches_before, window_ends
from nextwatch.progress import report_progress
from nextwatch.schemas.settings import SourceSettings
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import DAY, HOUR
from nextwatch.serving.sources import CountedSource, WatchLog, counted_sources
from nextwatch.serving.sources.stored import (
    Growth,
    StoredSources,
    changes_name,
    counts_name,
    dated_change,
    write_corpus,
)
from nextwatch.serving.sources.watch_log import Change
from nextwatch.storage.files import is_file, remove_tree, to_path
from nextwatch.storage.parquet import read_parquet, write_parquet

MOST_UPDATES = 24
"""Replayed over the hold-out. A longer one is replayed with longer intervals."""
FAST_TURNOVER = 0.25
"""The share of the hold-out's watches that must be of new videos for the corpus to be fast."""
CATALOGUE_LEAD = DAY
"""A catalogue is often exported hours after the logs end, and its latest uploads are out."""
_PARTS = "parts"
_VIDEOS = pa.schema({"video": pa.string(), "period": pa.int64(), "watches": pa.int64()})


@component(use_beam=True)
def count_sources(
    logs: InputArtifact[Logs],
    window: InputArtifact[TimeWindow],
    sources: OutputArtifact[Counts],
    settings: Parameter[str],
    whole_window: Parameter[bool] = False,
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    store, span = open_store(SourceSettings.model_validate_json(settings), logs, window)
    SourcesJob(store, span, to_path(sources.uri), whole_window).run(beam_pipeline)


@dataclass(frozen=True)
class SourcesJob:
    """Counts the `whole` window for a bundle.

    Otherwise it counts up to the hold-out, with the baselines, and replays updates from there.
    """

    store: LogStore
    window: Window
    folder: Path
    whole: bool

    def run(self, pipeline: beam.Pipeline) -> None:
        """The shards' counts meet as files. Beam's shuffle would hold several copies of them."""
        shards = pipeline | "Shards" >> beam.Create(range(self.store.summary.shards))
        videos = shards | "Videos" >> beam.Map(self._videos) | "All" >> beam.combiners.ToList()
        written = beam.pvalue.AsSingleton(videos | "Corpus" >> beam.Map(self._write_corpus))
        parts = sorted(collect(shards | "Count" >> beam.Map(self._count, written), self.folder))
        corpus = StoredSources(self.folder, self.store.catalogue).corpus()
        for kind in self._kinds:
            counts = _merged(kind.merge, _existing(parts, counts_name(kind)))
            _write(kind.finish(counts, corpus), self.folder / counts_name(kind))
            if files := _existing(parts, changes_name(kind)):
                _write(_merged(pa.concat_tables, files), self.folder / changes_name(kind))
        remove_tree(self.folder / _PARTS)

    @property
    def _config(self) -> SourceSettings:
        return self.store.config.require(SourceSettings)

    @property
    def _kinds(self) -> list[type[CountedSource]]:
        return counted_sources([*self._config.serving.sources, *([] if self.whole else BASELINES)])

    @property
    def _ends(self) -> list[int]:
        """Where the counting ends, and then each update that is replayed."""
        cutoff, as_of, serving = self.window.cutoff, self.window.as_of, self._config.serving
        if self.whole or cutoff is None:
            return [as_of]
        interval = serving.update_interval or HOUR
        interval *= math.ceil((as_of - cutoff) / interval / MOST_UPDATES)
        return [*range(cutoff, as_of, interval)] if serving.has_blend else [cutoff]

    @cached_property
    def _corpora(self) -> tuple[Corpus, Corpus]:
        """The first and the last. A worker indexes the videos once, and not for each shard."""
        stored = StoredSources(self.folder, self.store.catalogue)
        return stored.corpus(), stored.corpus(stored.ends[-1])

    def _watches(self, shard: int) -> tuple[pa.Table, pa.Array]:
        """With the ids of their users."""
        timelines = self.store.timelines(self.store.activity(shard, "watches"))
        whole = self.whole or self.window.cutoff is not None
        watches = watches_before(timelines, window_ends(timelines, self.window, whole=whole))
        return watches, contiguous(timelines.activity.users["user"])

    def _videos(self, shard: int) -> Path:
        """Writes the watches of each video, by how many of the ends lie before them."""
        (watches, _), file = self._watches(shard), self.folder / _PARTS / f"videos-{shard}.parquet"
        periods = np.searchsorted(self._ends, ints(watches["time"]), side="right")
        each = pa.table([watches["video"], periods, np.ones_like(periods)], schema=_VIDEOS)
        _write(_added([each]), file)
        return file

    def _write_corpus(self, files: list[Path]) -> None:
        watched, listed = _merged(_added, files), self.store.catalogue.videos["video"]
        periods, watches = ints(watched["period"]), ints(watched["watches"])
        is_old = flags(pc.is_in(watched["video"], watched["video"].filter(periods == 0)))
        videos, sizes = contiguous(listed[:0]), {}
        for period, end in enumerate(self._ends):
            joining = [watched["video"].filter(periods == period), *[listed] * (not period)]
            videos = grown(videos, *joining)
            sizes[end] = len(videos)
        lead = min(CATALOGUE_LEAD, self._config.serving.update_interval or CATALOGUE_LEAD)
        is_fast = watches[~is_old].sum() > FAST_TURNOVER * watches[periods > 0].sum()
        growth = Growth(sizes=sizes, catalogue_lead=lead * self.whole, is_fast=bool(is_fast))
        write_corpus(videos, growth, self.folder)

    def _count(self, shard: int, _written: None) -> Path:
        (watches, ids), (first, last) = self._watches(shard), self._corpora
        part, times = self.folder / _PARTS / str(shard), ints(watches["time"])
        if len(counted := watches.filter(times < first.end)):
            log = WatchLog.of(counted, first)
            for kind in self._kinds:
                _write(kind.count(log, first, self._config), part / counts_name(kind))
        kinds = [kind for kind in self._kinds if kind.follows_updates]
        replayed = [
            [dated_change(kind, change, corpus, self._config) for kind in kinds]
            for change, corpus in _updates(watches, ids, self._ends, last)
        ]
        for kind, changes in zip(kinds, zip(*replayed, strict=True), strict=False):
            _write(pa.concat_tables(changes), part / changes_name(kind))
        report_progress(advance=1, total=self.store.summary.shards)
        return part


def _updates(
    watches: pa.Table, ids: pa.Array, ends: list[int], corpus: Corpus
) -> Iterator[tuple[Change, Corpus]]:
    """What an update at each end but the first would find, if it finds anything."""

    def of_those_active(watches: pa.Table, start: int, end: int) -> Flags:
        users, times = ints(watches["user"]), ints(watches["time"])
        return np.isin(users, users[(start <= times) & (times < end)]) & (times < end)

    log = WatchLog.of(watches.filter(of_those_active(watches, ends[0], ends[-1])), corpus)
    for start, end in pairwise(ends):
        if len((own := log.only(of_those_active(log.table, start, end))).rows):
            after = replace(own, ages=own.ages - (corpus.end - end))
            yield Change(after.only(after.ages > end - start), after, ids), replace(corpus, end=end)


def _existing(parts: list[Path], name: str) -> list[Path]:
    return [part / name for part in parts if is_file(part / name)]


def _write(table: pa.Table, file: Path) -> None:
    write_parquet(table, file, use_dictionary=False, write_statistics=False)


def _merged(merge: Callable[[list[pa.Table]], pa.Table], files: list[Path]) -> pa.Table:
    merger = Merger(merge)
    for file in files:
        merger.add(read_parquet(file))
    merged = merger.result()
    del merger
    pa.default_memory_pool().release_unused()  # NumPy, which comes next, cannot use it.
    return merged


def _added(videos: list[pa.Table]) -> pa.Table:
    return summed(videos, by=["video", "period"])
