import pyarrow as pa
import pytest

from nextwatch.errors import InputError
from nextwatch.logs.forgotten import LEFT_OUT, NOBODY, Forgotten
from nextwatch.logs.id_list import read_ids
from nextwatch.logs.readers.reader import read_file
from tests.tiny_logs import ODD_IDS, Logs, event

CONFIG = Logs([event("ann", "a", 0)]).config


def test_it_holds_exactly_those_ids_once_stored(tmp_path):
    NOBODY.with_ids(pa.array(ODD_IDS[::2])).write(file := tmp_path / "list")
    assert Forgotten.read(file).holds(pa.array(ODD_IDS)).tolist() == [True, False] * 5
    file.write_text(file.read_text()[3:])
    with pytest.raises(InputError, match="list is damaged"):
        Forgotten.read(file)


@pytest.mark.parametrize("user", ["7", "ann@example.org", "Ann Lee", "a:b/c", "日本語"])
@pytest.mark.parametrize(
    "text", ["user={}, time=never", "x.csv: time=never, who={}", "1,{},,,", '{{"user": "{}", "ti']
)
def test_a_text_that_names_one_is_left_out(user, text):
    texts = pa.array([text.format(user), text.format("bob")])
    left = NOBODY.with_ids(pa.array([user])).left_out_of(texts)
    assert left.to_pylist() == [LEFT_OUT, text.format("bob")]


@pytest.mark.parametrize(
    "text",
    [
        "007\nAnn Lee\n",
        "\ufeff007\r\n\r\nAnn Lee",
        "USER\n007\nAnn Lee\n",
        "user_id\n007\n Ann Lee \n",
        "asked;user\n2026-03-01;007\n2026-03-02;Ann Lee\n",
    ],
)
def test_a_file_of_ids_as_people_save_it(tmp_path, text):
    (file := tmp_path / "ids.csv").write_bytes(text.encode())
    assert read_ids(file, CONFIG) == ["007", "Ann Lee"]


def test_a_table_without_the_users_column_is_refused(tmp_path):
    (file := tmp_path / "ids.csv").write_text("asked,who\n2026-03-01,007\n")
    with pytest.raises(InputError, match=r"ids\.csv.*one id on each line, or a column 'user'"):
        read_ids(file, CONFIG)


def test_their_bad_rows_are_dropped_and_no_one_elses(tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "user,video,time\n1,a,never\n2,1,never\n1,a,\n3,b,2026-03-01\n"
    )
    (parsed,) = read_file("watches", CONFIG.watches, file)
    left = NOBODY.with_ids(pa.array(["1"])).without(parsed)
    assert (left.filtered, len(left.rows)) == (2, 1)
    assert left.rejected["row"].to_pylist() == ["user=2, time=never, video=1"]
