import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextwatch.errors import InputError
from nextwatch.logs.ingestion import read_catalogue
from nextwatch.schemas.config_file import load_config
from tests.tiny_logs import Logs, day, event

NUMBERS = [[0.5, -0.25, 0.125, 0.001], None, [3.5, 0.5, -0.5, 1.5]]
SPELLINGS = {
    "doubles": pa.array(NUMBERS),
    "fixed floats": pa.array([own or [np.nan] * 4 for own in NUMBERS], pa.list_(pa.float32(), 4)),
    "json": ["[0.5, -0.25, 0.125, 1e-3]", "", "[3.5,0.5,-0.5,1.5]"],
    "numpy": ["[ 0.5  -0.25\n  0.125 1.e-03]", "[]", "[ 3.5  0.5 -0.5  1.5]"],
    "postgres": ["{0.5,-0.25,0.125,0.001}", "NULL", "{3.5,0.5,-0.5,1.5}"],
    "decimal commas": ["0,5;-0,25;0,125;0,001", None, "3,5;0,5;-0,5;1,5"],
}


def config_with(folder, column, key):
    logs = Logs([event("ann", "a", 0)], videos=[{"id": "a"}], settings={f"videos.{key}": "e5"})
    config_file = logs.write(folder)
    pq.write_table(pa.table({"id": ["a", "b", "c"], "e5": column}), folder / "videos" / "0.parquet")
    return config_file


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_directions(tmp_path, spelling):
    catalogue = read_catalogue(load_config(config_with(tmp_path, SPELLINGS[spelling], "embedding")))
    expected = [np.divide(own, np.linalg.norm(own)) if own else [0] * 4 for own in NUMBERS]
    assert np.allclose(catalogue.embeddings(pa.array(["a", "b", "c"]), 4), expected, atol=1e-3)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("key", ["categorical", "numeric", "multi_valued"])
def test_vectors_under_another_key_name_the_right_one(tmp_path, spelling, key):
    with pytest.raises(InputError, match=rf"column 'e5' \(videos.{key}\).*videos\.embedding"):
        read_catalogue(load_config(config_with(tmp_path, SPELLINGS[spelling], key)))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([[1.0, 2.0], [1.0], None], "have 1 numbers, but 1 do not. That of 'a' has 2"),
        ([1.5, 2.5, 3.5], "expected a list of numbers"),
    ],
)
def test_a_column_that_holds_something_else_is_refused(tmp_path, command, column, message):
    assert message in command("check", config_with(tmp_path, column, "embedding"), status=2)


def test_a_video_without_a_usable_vector_is_still_offered(tmp_path):
    column = ["pending", "[1, 2]", "[3, 4]"]
    catalogue = read_catalogue(load_config(config_with(tmp_path, column, "embedding")))
    assert catalogue.embedding_widths.tolist() == [0, 2, 2]


def test_init_finds_them_by_their_values(tmp_path, command):
    config_with(tmp_path, SPELLINGS["doubles"], "embedding").unlink()
    pq.write_table(
        pa.table({"user": ["a", "b"], "video": ["a", "a"], "time": [day(0), day(1)]}),
        tmp_path / "watches" / "0.parquet",
    )
    assert "embedding: e5" in command("init", tmp_path, "--out", tmp_path / "proposed.yaml")
