import numpy as np
import pyarrow as pa
import pytest

from nextwatch.features.video_stats import PRIOR_IMPRESSIONS
from nextwatch.schemas.time import DAY
from tests.tiny_logs import Logs, column, day, event, random_logs


def engagement(logs, as_of, videos, times, within):
    own = logs.timelines(as_of).stats.engagement(pa.array(videos), np.array(times), within)
    return np.column_stack([own.exposure, own.click_rate, own.seconds_per_impression])


def plain_engagement(impressions, as_of, video, now, days):
    """Over the last `days` whole days before `now`, and at the end of the data the rest too."""
    midnight = now // DAY * DAY
    end = as_of if now == as_of else midnight
    everyones = [row for row in impressions if midnight - days * DAY <= row["time"] < end]
    own = [row for row in everyones if row["video"] == video]
    if not everyones:
        return [np.nan] * 3

    def rate(name):
        prior = PRIOR_IMPRESSIONS * np.mean(column(everyones, name))
        return (sum(column(own, name)) + prior) / (len(own) + PRIOR_IMPRESSIONS)

    return [len(own) / len(everyones), rate("clicked"), rate("watch_time")]


@pytest.mark.parametrize("as_of", [day(20), day(17.3)])
@pytest.mark.parametrize("seed", range(3))
def test_engagement_matches_a_plain_loop(seed, as_of):
    logs = random_logs(seed)
    asked = [(row["video"], row["time"]) for row in logs.impressions if row["time"] < as_of]
    asked += [("v1", as_of), ("never shown", as_of)]

    computed = engagement(logs, as_of, *map(list, zip(*asked, strict=True)), within=3 * DAY)

    expected = [plain_engagement(logs.impressions, as_of, *pair, days=3) for pair in asked]
    np.testing.assert_allclose(computed, expected)


def test_an_attributed_click_counts_only_once_its_window_has_closed():
    logs = Logs(
        [event("ann", "a", 1.001, watch_time=60)],
        [event("ann", "a", 0.999), event("bob", "b", 0.5)],
    )
    before, after = engagement(logs, day(2), ["a", "a"], [day(1), day(2)], within=7 * DAY)
    assert before.tolist() == [0, 0, 0]
    assert (after > 0).all()
