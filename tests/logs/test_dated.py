from pathlib import Path

import pytest

from nextwatch.logs.readers.dated import around_window
from nextwatch.schemas.time import DAY, to_moment


def kept(names, days, as_of=None):
    _, files = around_window(list(map(Path, names)), days * DAY, as_of and to_moment(as_of))
    return list(map(str, files))


@pytest.mark.parametrize(
    "pattern",
    [
        "logs/dt=2026-03-{:02}/part-0.parquet",
        "2020-01-01/watches_202603{:02}.csv.gz",
        "logs/2026/03/{:02}/a.csv",
        "logs/year=2026/month=3/day={}/a.csv",
    ],
)
def test_a_window_reads_its_own_days_and_a_margin(pattern):
    names = [pattern.format(day) for day in range(1, 31)]
    assert kept(names, 7, "2026-03-20") == names[11:21]
    assert kept(names, 7) == names[14:]


def test_a_file_of_a_month_is_read_while_any_of_that_month_is_needed():
    names = [f"2026-0{month}-01.parquet" for month in range(1, 7)]
    assert kept(names, 7, "2026-03-20") == names[2:4]


def test_a_stray_folder_does_not_move_the_window():
    names = [f"{date}/a" for date in ("1970-01-01", "2026-03-01", "2026-03-02", "2099-01-01")]
    assert kept(names, 7)[1:3] == names[1:3]


def test_files_without_a_date_and_a_single_snapshot_are_always_read():
    names = ["all.csv", "part-20261399.csv", "c20260101.parquet", "export-2020-01-01.csv"]
    assert kept(names, 7, "2026-03-20") == names
