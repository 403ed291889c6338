"""The Validator stages: TFDV holds the examples' statistics against their schema.

The stock ExampleValidator only writes down what it finds, and cannot read from S3.
"""

from pathlib import Path

import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList
from tfx.components.statistics_gen.executor import DEFAULT_FILE_NAME
from tfx.types.standard_artifacts import Examples, ExampleStatistics

from nextwatch.components.annotations import InputArtifact, component
from nextwatch.components.examples.layout import read_schema, split_folder
from nextwatch.errors import RefusedError
from nextwatch.storage.files import to_path


@component
def validate_examples(
    examples: InputArtifact[Examples], statistics: InputArtifact[ExampleStatistics]
) -> None:
    file = split_folder(to_path(statistics.uri), "sample") / DEFAULT_FILE_NAME
    require_schema(
        DatasetFeatureStatisticsList.FromString(file.read_bytes()), to_path(examples.uri)
    )


def require_schema(statistics: DatasetFeatureStatisticsList, examples: Path) -> None:
    anomalies = tfdv.validate_statistics(statistics, read_schema(examples)).anomaly_info
    if anomalies:
        found = "; ".join(f"{name}: {own.description}" for name, own in sorted(anomalies.items()))
        raise RefusedError(f"the examples in {examples} break their schema: {found}")
