"""The Beam job that reads every file and writes each user's events together, in order."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import apache_beam as beam

from nextwatch.components.jobs import collect
from nextwatch.logs.forgotten import NOBODY, Forgotten
from nextwatch.logs.ingestion import Ingestion
from nextwatch.schemas.settings import IngestSettings
from nextwatch.schemas.summary import LogsSummary


def ingest_logs(
    pipeline: beam.Pipeline,
    config: IngestSettings,
    folder: Path,
    as_of: str = "",
    forgotten: Forgotten = NOBODY,
) -> LogsSummary:
    ingestion, tasks = Ingestion.plan(config, folder, as_of, forgotten=forgotten)

    def read(*task: Any) -> Iterator[Any]:
        pieces, result = ingestion.read(*task)
        yield from ((key, pieces) for key in ingestion.keys)
        yield beam.pvalue.TaggedOutput("results", result)

    spilled = pipeline | beam.Create(tasks) | beam.FlatMapTuple(read).with_outputs(main="pieces")
    written = (
        spilled.pieces
        | beam.GroupByKey()
        | beam.FlatMapTuple(
            lambda key, lists: ingestion.write(key, [p for ps in lists for p in ps])
        )
    )
    return ingestion.finish(collect((spilled.results, written) | beam.Flatten(), folder))
