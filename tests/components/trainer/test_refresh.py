"""The refresh starts from the evaluated model, by id, and learns the newest videos."""

import pytest

from nextwatch.models.training.state import save_state
from nextwatch.serving.request import Request
from tests import funnels
from tests.jobs import Jobs
from tests.tiny_logs import Logs, in_turn


@pytest.fixture(scope="module")
def next_after(tmp_path_factory):
    """Users watch a pair of videos. On the last day a new pair overtakes all the others."""
    pairs = ["ab", "cd", "cd", "ef", "ef", "ef"]
    old = [w for n in range(600) for w in in_turn(f"u{n}", pairs[n % 6], start=n / 75)]
    new = [w for n in range(350) for w in in_turn(f"new{n}", "xy", start=9.5)]
    logs = Logs(old + new, settings={"split.holdout": "1d"})
    jobs = Jobs(logs.write(tmp_path_factory.mktemp("refresh")))
    before = jobs.training("candidate")
    base, folder = before.train(jobs.config), jobs.folder("base")
    save_state(folder, base.model, base.ids, base.summary)

    refreshed = jobs.training("candidate", whole_window=True).refresh(jobs.config, folder)
    assert refreshed.ids["video"][:6] != base.ids["video"]
    assert refreshed.summary.steps < base.summary.steps / 4

    funnel = funnels.of_trained(refreshed, jobs.config)

    def best(history):
        at = Request(jobs.window.as_of, history=history).moment(jobs.store, None)
        return funnel.lists(at, 8)["video"].to_pylist()

    return best


@pytest.mark.parametrize("pair", ["ab", "cd", "ef"])
def test_what_was_learned_carries_over_though_every_row_has_moved(next_after, pair):
    assert next(video for video in next_after([pair[0]]) if video not in "xy") == pair[1]


def test_the_newest_videos_are_learned(next_after):
    assert next_after([])[0] in "xy"
    assert next_after(["x"])[0] == "y"
