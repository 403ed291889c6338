import pytest
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from nextwatch.components.validate.examples import require_schema
from nextwatch.errors import RefusedError


def test_statistics_outside_the_schema_are_refused(service_run):
    (file,) = service_run.summary.output_of("RankerStatistics").glob("Split-sample/*")
    statistics = DatasetFeatureStatisticsList.FromString(file.read_bytes())
    examples = service_run.summary.output_of("RankerExamples")
    require_schema(statistics, examples)

    (clicked,) = (f for f in statistics.datasets[0].features if f.path.step == ["clicked"])
    clicked.num_stats.max = 7
    with pytest.raises(RefusedError, match=r"clicked: .*high value"):
        require_schema(statistics, examples)
