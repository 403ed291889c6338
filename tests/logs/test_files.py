from pathlib import Path

import pytest

from nextwatch.errors import InputError
from nextwatch.logs.readers.files import list_files, partition_values
from nextwatch.schemas.tables import Users

DATA = ["_day=2/b.csv", "a.csv", "day=1/a.csv"]
MARKERS = ["_SUCCESS", ".a.csv.crc", "day=1/_SUCCESS", "_temporary/0/a.csv", ".hidden/a.csv"]


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "_exports" / "logs [old]"
    for name in DATA + MARKERS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def listed(folder, *paths):
    table = Users(path=[str(folder / path) for path in paths], id="id")
    return [str(file.relative_to(folder)) for file in list_files("users", table)]


@pytest.mark.parametrize("path", ["", "*", "**", "**/*.csv"])
def test_markers_and_hidden_files_are_skipped(logs, path):
    assert listed(logs, path) == DATA


def test_files_are_sorted_and_listed_once(logs):
    assert listed(logs, "day=1", "a.csv", "*.csv", "day=*/a.csv") == ["a.csv", "day=1/a.csv"]


def test_a_link_does_not_double_a_file(logs):
    (logs / "latest").symlink_to(logs / "day=1")
    assert len(listed(logs, "")) == len(DATA)


def test_a_literal_path_wins_over_a_glob(logs):
    (logs / "[a].csv").touch()
    assert listed(logs, "[a].csv") == ["[a].csv"]
    assert listed(logs, "_SUCCESS") == ["_SUCCESS"]


@pytest.mark.parametrize("path", ["missing.csv", "*.parquet", "empty", "a.csv/b"])
def test_a_path_that_matches_nothing_is_named(logs, path):
    (logs / "empty").mkdir()
    with pytest.raises(InputError, match=r"users\.path matches no file") as error:
        listed(logs, "a.csv", path)
    assert path in str(error.value)


def test_partition_values():
    file = Path("logs/tab=a%2Fb/day=__HIVE_DEFAULT_PARTITION__/x=1.csv")
    assert partition_values(file) == {"tab": "a/b", "day": None}
