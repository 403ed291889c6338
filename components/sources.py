"""The Sources stages: count what each source needs from the watches, shard by shard."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import groupby
from pathlib import Path

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import contiguous, flags, ints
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
from nextwatch.features.corpus import Corpus
from nextwatch.features.log_store import LogStore
from nextwatch.features.moments import Moments
from nextwatch.features.split import watches_before, window_ends
from nextwatch.progress import report_progress
from nextwatch.schemas.settings import SourceSettings
from nextwatch.schemas.summary import Window
from nextwatch.schemas.time import DAY
from nextwatch.serving.sources import CountedSource, WatchLog, counted_sources
from nextwatch.serving.sources.stored import read_corpus, source_file, write_corpus
from nextwatch.storage.files import remove_tree, to_path
from nextwatch.storage.parquet import read_parquet, write_parquet

LATER_COUNTS, LATER_FOLDER = 8, "later"
FAST_TURNOVER = 0.25
"""If videos that are new in the hold-out have this share of its watches, the counts at its start
show the blend only a few stale hits. So they are made again at later moments of it."""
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
    """Counts the `whole` window for a bundle, or else up to the hold-out and with the baselines."""

    store: LogStore
    window: Window
    folder: Path
    whole: bool

    def run(self, pipeline: beam.Pipeline) -> None:
        """The shards' counts meet as files. Beam's shuffle would hold several copies of them."""
        shards = pipeline | "Shards" >> beam.Create(range(self.store.summary.shards))
        videos = shards | "Videos" >> beam.Map(self._videos) | "All" >> beam.combiners.ToList()
        folders = beam.pvalue.AsSingleton(videos | "Corpora" >> beam.Map(self._write_corpora))
        counted = collect(shards | "Count" >> beam.FlatMap(self._count, folders), self.folder)
        for folder, parts in groupby(sorted(counted), lambda part: part.parents[1]):
            self._merge(folder, list(parts))

    @property
    def _kinds(self) -> list[type[CountedSource]]:
        names = self.store.config.require(SourceSettings).serving.sources
        return counted_sources([*names, *([] if self.whole else BASELINES)])

    @property
    def _ends(self) -> list[int]:
        """Where the counting may end: the first always, and the others if videos turn over fast."""
        cutoff, as_of = self.window.cutoff, self.window.as_of
        if self.whole or cutoff is None:
            return [as_of]
        later = LATER_COUNTS * self.store.config.require(SourceSettings).serving.has_blend
        return [cutoff + (as_of - cutoff) * part // (later + 1) for part in range(later + 1)]

    @cached_property
    def _corpus(self) -> Callable[[Path], Corpus]:
        """A worker indexes the videos once, and not for each shard."""
        return lru_cache(1)(partial(read_corpus, catalogue=self.store.catalogue))

    def _watches(self, shard: int) -> Moments:
        timelines = self.store.timelines(self.store.activity(shard, "watches"))
        whole = self.whole or self.window.cutoff is not None
        return Moments(
            timelines, watches_before(timelines, window_ends(timelines, self.window, whole=whole))
        )

    def _videos(self, shard: int) -> Path:
        """Writes the watches of each video, by how many of the ends lie before them."""
        at, file = self._watches(shard), self.folder / _PARTS / f"videos-{shard}.parquet"
        periods = np.searchsorted(self._ends, at.times, side="right")
        watches = pa.table([at.rows["video"], periods, np.ones_like(periods)], schema=_VIDEOS)
        _write(_added([watches]), file)
        return file

    def _write_corpora(self, files: list[Path]) -> list[Path]:
        watched = _merged(_added, files)
        periods, watches = ints(watched["period"]), ints(watched["watches"])
        is_old = flags(pc.is_in(watched["video"], watched["video"].filter(periods == 0)))
        is_fast = watches[~is_old].sum() > FAST_TURNOVER * watches[periods > 0].sum()
        folders = []
        for period, end in enumerate(self._ends if is_fast else self._ends[:1]):
            known = [
                watched["video"].filter(periods <= period),
                self.store.catalogue.videos["video"],
            ]
            folders.append(self.folder / LATER_FOLDER / str(period) if period else self.folder)
            videos = pa.concat_arrays([*map(contiguous, known)]).unique().sort()
            write_corpus(videos, end, CATALOGUE_LEAD * self.whole, folders[-1])
        return folders

    def _count(self, shard: int, folders: list[Path]) -> Iterator[Path]:
        everything, config = self._watches(shard), self.store.config.require(SourceSettings)
        for folder in folders:
            corpus, part = self._corpus(folder), folder / _PARTS / str(shard)
            if len(at := everything.take(np.flatnonzero(everything.times < corpus.end))):
                rows = corpus.rows(at.rows["video"])
                log = WatchLog(at.users, rows, corpus.end - at.times, at.rows)
                for kind in self._kinds:
                    _write(kind.count(log, corpus, config), source_file(part, kind))
                yield part
        report_progress(advance=1, total=self.store.summary.shards)

    def _merge(self, folder: Path, parts: list[Path]) -> None:
        corpus = read_corpus(folder, self.store.catalogue)
        for kind in self._kinds:
            counts = _merged(kind.merge, [source_file(part, kind) for part in parts])
            _write(kind.finish(counts, corpus), source_file(folder, kind))
        remove_tree(folder / _PARTS)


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
