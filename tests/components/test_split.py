"""Where the data ends and where the hold-out starts."""

import pytest

from nextwatch.errors import InputError
from nextwatch.schemas.time import DAY, to_moment
from tests.jobs import Jobs
from tests.tiny_logs import Logs, column, day, event, in_turn


def one_watch_each(users, days):
    return [event(f"u{n}", "a", n * days / users) for n in range(users)]


def window(folder, watches, as_of=None, **split):
    settings = {f"split.{key}": value for key, value in split.items()}
    return Jobs(Logs(watches, settings=settings).write(folder), as_of).window


def test_the_hold_out_is_the_last_day_up_to_just_after_the_last_event(tmp_path):
    watches = one_watch_each(users=6_000, days=10)
    chosen = window(tmp_path, watches)
    assert chosen.as_of == watches[-1]["time"] + 1
    assert chosen.cutoff == chosen.as_of - DAY
    assert (chosen.training_watches, chosen.holdout_users) == (5_400, 600)


def test_on_a_sparse_log_it_widens_until_it_has_enough_users(tmp_path):
    chosen = window(tmp_path, one_watch_each(users=10_000, days=100))
    assert (chosen.as_of - chosen.cutoff, chosen.holdout_users) == (8 * DAY, 800)


def test_it_widens_further_for_the_blend_while_that_takes_few_of_the_watches(tmp_path):
    chosen = window(tmp_path, one_watch_each(users=30_000, days=300))
    assert (chosen.as_of - chosen.cutoff, chosen.holdout_users) == (16 * DAY, 1_600)


def test_it_never_widens_past_a_quarter_of_the_watches(tmp_path):
    chosen = window(tmp_path, one_watch_each(users=100, days=100))
    assert (chosen.as_of - chosen.cutoff, chosen.training_watches) == (16 * DAY, 84)


def test_on_a_log_of_a_few_hours_it_narrows(tmp_path):
    assert 75 <= window(tmp_path, one_watch_each(users=100, days=0.2)).training_watches < 100


def test_a_given_length_is_kept_and_a_watch_at_the_cutoff_is_held_out(tmp_path):
    chosen = window(tmp_path, one_watch_each(users=100, days=100), day(50), holdout="2d")
    assert (chosen.cutoff, chosen.training_watches, chosen.holdout_users) == (day(48), 48, 2)


@pytest.mark.parametrize("years", [["1970"], ["2099"], ["1970", "2099"]])
def test_a_stray_row_far_from_the_others_does_not_move_the_cutoff(tmp_path, years):
    watches = one_watch_each(users=100, days=10)
    strays = [event("u1", "b", 0) | {"time": to_moment(f"{year}-01-02")} for year in years]
    clean, dirty = window(tmp_path / "a", watches), window(tmp_path / "b", watches + strays)
    assert (dirty.as_of, dirty.cutoff) == (clean.as_of, clean.cutoff)


@pytest.mark.parametrize(
    ("as_of", "message"), [(day(-1), "none before 2026-02-28"), (day(3), "none to train on")]
)
def test_a_window_with_nothing_to_train_on_is_explained(tmp_path, as_of, message):
    with pytest.raises(InputError, match=message):
        window(tmp_path, one_watch_each(users=10, days=10), as_of, holdout="5d")


def test_last_watch_holds_out_the_last_of_each_user_who_has_several(tmp_path):
    watches = in_turn("ann", "abc") + in_turn("bob", "de", start=5) + in_turn("cy", "f")
    jobs = Jobs(Logs(watches, settings={"split.holdout": "last-watch"}).write(tmp_path))
    assert column(jobs.records("candidate"), "label") == list("abdf")
    assert column(jobs.records("candidate", "eval"), "label") == list("ce")
    assert column(jobs.records("candidate", whole_window=True), "label") == list("abcdef")
