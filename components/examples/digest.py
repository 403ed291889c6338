"""What TF-Transform analyses, condensed while the examples are still columns.

Decoding it back out of the records would cost more than making them did.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.arrays.columns import Floats, contiguous, exploded, floats, ints
from nextwatch.arrays.threads import in_threads
from nextwatch.arrays.totals import Merger, summed
from nextwatch.schemas.features import ExampleSpec, Feature
from nextwatch.storage.files import children
from nextwatch.storage.parquet import read_parquet, write_parquet

QUANTILE_SAMPLE = 200_000
"""Examples. That places each quantile within a third of a percentile."""
_FOLDER = "digest"
_COUNTS = pa.schema({"space": pa.string(), "token": pa.string(), "count": pa.int64()})


@dataclass(frozen=True)
class Digest:
    """Merging digests gives the same result in any order and any grouping."""

    counts: pa.Table
    """How often each `token` of each id `space` occurs."""
    numbers: pa.Table
    """The continuous features of the examples with the lowest `lot`."""

    def __len__(self) -> int:
        return len(self.counts) + len(self.numbers)

    @classmethod
    def of(
        cls, spec: ExampleSpec, ids: Mapping[str, Any], numbers: Mapping[str, Any] | None = None
    ) -> "Digest":
        """`ids` are counted, by field. `numbers` has the continuous features and a `lot`."""
        counts = [_counted(field, ids[field.name]) for field in spec.counted if field.name in ids]
        schema = pa.schema({"lot": pa.float64()} | {f.name: pa.float32() for f in spec.numbers})
        sample = pa.table(numbers, schema=schema) if numbers else schema.empty_table()
        return cls(pa.concat_tables([_COUNTS.empty_table(), *counts]), sample)

    @classmethod
    def merge(cls, digests: Iterable["Digest"]) -> "Digest":
        counts, samples = zip(*((own.counts, own.numbers) for own in digests), strict=True)
        numbers = pa.concat_tables(samples)
        if len(numbers) > QUANTILE_SAMPLE:
            numbers = numbers.take(np.argpartition(floats(numbers["lot"]), QUANTILE_SAMPLE - 1))
        return cls(summed(counts, by=["space", "token"]), numbers[:QUANTILE_SAMPLE])

    @classmethod
    def read(cls, folder: Path) -> "Digest":
        return cls(*(read_parquet(folder / f"{part}.parquet") for part in ("counts", "numbers")))

    def write(self, folder: Path) -> None:
        for part in ("counts", "numbers"):
            write_parquet(getattr(self, part), folder / f"{part}.parquet", use_dictionary=False)

    def tokens(self, space: str) -> tuple[pa.Array, Floats]:
        """A space's distinct tokens, and their counts."""
        own = self.counts.filter(pc.equal(self.counts["space"], space))
        return contiguous(own["token"]), floats(own["count"])


def digest_folder(examples: Path, shard: int) -> Path:
    return examples / _FOLDER / f"part-{shard:05d}"


def whole_digest(examples: Path) -> Digest:
    merger = Merger(Digest.merge)
    for digest in in_threads(Digest.read, children(examples / _FOLDER)):
        merger.add(digest)
    return merger.result()


def _counted(field: Feature, values: pa.Array) -> pa.Table:
    counts = pc.value_counts(exploded(values)[1])
    counts = counts.filter(pc.not_equal(counts.field("values"), ""))
    tokens = pc.binary_join_element_wise(field.token_prefix, counts.field("values"), "")
    columns = [pa.repeat(field.space, len(tokens)), tokens, ints(counts.field("counts"))]
    return pa.table(columns, schema=_COUNTS)
