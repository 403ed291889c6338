import pyarrow as pa
import pytest

from nextwatch.logs.activity import Activity
from tests.tiny_logs import random_logs, to_logs


@pytest.mark.parametrize("size", [1, 70, 10_000])
def test_parts_hold_whole_users_and_together_everything(size):
    activity = random_logs(0).timelines().activity
    parts = [to_logs(part) for part in activity.parts(size)]
    for name, table in to_logs(activity).items():
        assert pa.concat_tables(part[name] for part in parts) == table
    assert (len(parts) == 1) == (size == 10_000)


def test_activity_survives_the_way_to_logs_and_back():
    activity = random_logs(0).timelines().activity
    assert Activity.from_logs(to_logs(activity)) == activity
