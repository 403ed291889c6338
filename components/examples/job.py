"""The Beam job that writes one network's examples, shard by shard."""

import math
import shutil
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from nextwatch.components.examples.records import (
    SCHEMA_FILE,
    RecordWriter,
    encode,
    example_schema,
    split_folder,
    unchosen_file,
)
from nextwatch.components.jobs import for_each_shard
from nextwatch.features.arrays import Ints
from nextwatch.features.catalogue import CATALOGUE_FILE
from nextwatch.features.labels import holdout_labels, training_labels, unchosen_videos
from nextwatch.features.moments import Moments
from nextwatch.features.pages import holdout_impressions, training_impressions
from nextwatch.features.past import Past
from nextwatch.features.signals import compute
from nextwatch.features.split import impression_cutoffs, window_ends
from nextwatch.features.store import Store
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.features import ExampleSpec
from nextwatch.schemas.summary import ExamplesSummary, Window

SAMPLE_SIZE = 5_000
"""About how many training records are repeated in the split that statistics are taken from."""
_RECORDS_AT_ONCE = 16_384


@dataclass(frozen=True)
class ExampleJob:
    spec: ExampleSpec
    store: Store
    window: Window
    folder: Path
    whole_window: bool = False
    """Whether the hold-out is trained on too, which leaves nothing to evaluate."""

    @property
    def splits(self) -> list[str]:
        return ["train"] if self.whole_window else ["train", "eval", "sample"]

    def run(self, pipeline: beam.Pipeline) -> ExamplesSummary:
        counts = for_each_shard(pipeline, self.store.summary.shards, self._write, self.folder)
        totals = sum(counts, Counter[str]())
        if not totals["train"]:
            raise InputError(
                "impressions: there is none before the hold-out to train the ranker on; "
                "shorten split.holdout, or take impressions out of the config"
            )
        (self.folder / SCHEMA_FILE).write_text(str(example_schema(self.spec.fields)))
        # The stock Trainer is given only the examples, so the catalogue goes with them.
        shutil.copyfile(self.store.folder / CATALOGUE_FILE, self.folder / CATALOGUE_FILE)
        cutoff = self.window.cutoff
        summary = ExamplesSummary(
            records={split: totals[split] for split in self.splits},
            end=self.window.as_of if self.whole_window and cutoff is not None else cutoff,
        )
        summary.write(self.folder)
        return summary

    def _write(self, shard: int) -> Counter[str]:
        name = f"part-{shard:05d}.tfrecord.gz"
        other_table = "searches" if self.spec.stage == "candidate" else "impressions"
        unchosen = []
        with ExitStack() as stack:
            writers = {
                split: stack.enter_context(RecordWriter(split_folder(self.folder, split) / name))
                for split in self.splits
            }
            for past in self.store.pasts(shard, "watches", other_table):
                ends = window_ends(past, self.window, whole=self.whole_window)
                by_split = self._moments(past, ends)
                if self.spec.stage == "candidate":
                    unchosen += unchosen_videos(by_split["train"], ends).chunks
                for split, moments in by_split.items():
                    for at in moments.batches(_RECORDS_AT_ONCE):
                        records = encode(compute(self.spec.fields, at))
                        writers[split].write_all(records)
                        if split == "train" and "sample" in writers:
                            writers["sample"].write_all(records[:: self._sample_stride])
        if videos := pa.chunked_array(unchosen, pa.string()):
            file = unchosen_file(split_folder(self.folder, "train") / name)
            file.parent.mkdir(exist_ok=True)
            pq.write_table(pa.table({"video": videos}), file)
        return Counter({split: writer.count for split, writer in writers.items()})

    def _moments(self, past: Past, ends: Ints) -> dict[str, Moments]:
        if self.spec.stage == "ranker":
            ends = impression_cutoffs(past, self.window)
            held_out = holdout_impressions(past, ends, self.window.as_of)
            return {"train": training_impressions(past, ends), "eval": held_out}
        if self.whole_window:
            return {"train": training_labels(past, ends)}
        return {"train": training_labels(past, ends), "eval": holdout_labels(past, ends)}

    @property
    def _sample_stride(self) -> int:
        logs, examples = self.store.summary, self.store.config.examples
        expected = self.window.training_watches
        if self.spec.stage == "ranker":
            expected = logs.tables["impressions"].rows
        elif examples.per_user != "all":
            most = logs.users * examples.per_user
            expected = most if examples.repeat else min(expected, most)
        return math.ceil(expected / SAMPLE_SIZE)
