"""The Beam job that writes one network's examples, shard by shard."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import apache_beam as beam
import pyarrow as pa

from nextwatch.arrays.totals import Merger
from nextwatch.components.examples.digest import Digest, digest_folder
from nextwatch.components.examples.encoding import encode
from nextwatch.components.examples.layout import SCHEMA_FILE, shard_file
from nextwatch.components.examples.records import example_schema
from nextwatch.components.examples.tfrecords import RecordWriter
from nextwatch.components.jobs import for_each_shard
from nextwatch.errors import InputError
from nextwatch.features.labels import refresh_labels
from nextwatch.features.log_store import LogStore
from nextwatch.features.moments import Moments
from nextwatch.features.signals import compute
from nextwatch.models.candidate.label_log import write_labels
from nextwatch.models.network import Network
from nextwatch.schemas.features import LABEL, ExampleSpec
from nextwatch.schemas.summary import ExamplesSummary, Window
from nextwatch.storage.files import local_for_writing

SAMPLE_SIZE = 5_000
"""About how many training records are repeated in the split that statistics are taken from."""
_RECORDS_AT_ONCE = 16_384


@dataclass(frozen=True)
class ExampleJob:
    network: Network
    store: LogStore
    window: Window
    folder: Path
    whole_window: bool = False
    """For a refresh: the hold-out is trained on too, and only some older labels are written."""

    @cached_property
    def spec(self) -> ExampleSpec:
        return self.network.spec(self.store.config)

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
        # The stock Trainer is given only the examples, so these go with them.
        self.window.write(self.folder)
        self.store.catalogue.write(self.folder)
        cutoff = self.window.cutoff
        summary = ExamplesSummary(
            records={split: totals[split] for split in self.splits},
            end=self.window.as_of if self.whole_window and cutoff is not None else cutoff,
        )
        summary.write(self.folder)
        return summary

    def _write(self, shard: int) -> Counter[str]:
        digests, labels = Merger(Digest.merge), []
        with ExitStack() as stack:
            writers = {}
            for split in self.splits:
                file = stack.enter_context(local_for_writing(shard_file(self.folder, split, shard)))
                writers[split] = stack.enter_context(RecordWriter(file))
            for timelines in self.store.timeline_groups(shard, *self.network.tables):
                chosen = self.network.moments(timelines, self.window, whole=self.whole_window)
                train, held_out = chosen.train, chosen.held_out
                if chosen.labels is not None:
                    labels.append(train.rows.select(["label", "example_age"]))
                    digests.add(Digest.of(self.spec, {"label": chosen.labels}))
                for digest in self._write_training(train, writers):
                    digests.add(digest)
                for at in held_out.batches(_RECORDS_AT_ONCE) if "eval" in writers else ():
                    writers["eval"].write_all(encode(compute(self.spec.fields, at)))
        if digests.parts:
            digests.result().write(digest_folder(self.folder, shard))
        if labels:
            write_labels(self.folder, shard, labels)
        return Counter({split: writer.count for split, writer in writers.items()})

    def _write_training(
        self, train: Moments, writers: Mapping[str, RecordWriter]
    ) -> Iterator[Digest]:
        """Gives the digests of all the moments, even of those that a refresh does not write."""
        train = train.with_columns(lot=train.lots())
        if self.whole_window:
            for at in train.take(refresh_labels(train, self.window)).batches(_RECORDS_AT_ONCE):
                writers["train"].write_all(encode(compute(self.spec.fields, at)))
        needed = [*self.spec.counted, *self.spec.numbers] if self.whole_window else self.spec.fields
        for at in train.batches(_RECORDS_AT_ONCE):
            columns = compute(needed, at)
            if not self.whole_window:
                records = encode(columns)
                writers["train"].write_all(records)
                writers["sample"].write_all(records[:: self._sample_stride])
            yield self._digest(columns, at)

    def _digest(self, columns: Mapping[str, pa.Array], at: Moments) -> Digest:
        ids = pa.table({f.name: columns[f.name] for f in self.spec.counted if f != LABEL})
        ids = self.network.counted(ids, at)
        numbers = {"lot": at.rows["lot"]} | {f.name: columns[f.name] for f in self.spec.numbers}
        return Digest.of(self.spec, dict(zip(ids.column_names, ids.columns, strict=True)), numbers)

    @property
    def _sample_stride(self) -> int:
        expected = self.network.expected_examples(
            self.store.config, self.store.summary, self.window
        )
        return math.ceil(expected / SAMPLE_SIZE)
