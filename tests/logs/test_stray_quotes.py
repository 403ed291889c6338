"""Two stray quotes make valid CSV of one field, which must not swallow the rows between them."""

import csv
import random

import pytest

from nextwatch.errors import InputError
from nextwatch.logs.readers.reader import read_file
from nextwatch.schemas.tables import Searches, Videos

SEARCHES = Searches(path="a", user="user", time="time", query="query")
VIDEOS = Videos(path="a", id="id", title="title")
COLUMNS = ("user", "time", "query")
PAIR = {10: '"best tv', 900: 'oled 55"'}


def searches(folder, odd, columns=COLUMNS, delimiter=",", column="query", count=1000):
    """A log that quotes nothing, and its queries. `odd` has the column's values by row."""
    rows = [
        {"user": f"u{n}", "time": str(1_700_000_000 + n), "query": f"cats {n}", "note": "x"}
        | ({column: odd[n]} if n in odd else {})
        for n in range(count)
    ]
    lines = [columns, *([row[name] for name in columns] for row in rows)]
    (folder / "a.csv").write_text("".join(delimiter.join(line) + "\n" for line in lines))
    return folder / "a.csv", [row["query"] for row in rows]


def read(file, table=SEARCHES, column="query", batch_rows=5000):
    """One column of the kept rows, and the rejected rows."""
    parts = list(read_file("table", table, file, batch_rows))
    return (
        [value for part in parts for value in part.rows[column].to_pylist()],
        [row for part in parts for row in part.rejected["row"].to_pylist()],
    )


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", ", "])
@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("distance", [1, 2, 890])
def test_the_rows_between_two_stray_quotes_are_read(tmp_path, distance, position, delimiter):
    columns = ["user", "time"]
    columns.insert(position, "query")
    odd = {10: '"best tv', 10 + distance: 'oled 55"'}
    file, queries = searches(tmp_path, odd, columns, delimiter)
    assert read(file) == (queries, [])


@pytest.mark.parametrize("position", [0, 2, 3])
def test_so_they_are_in_a_column_that_is_not_configured(tmp_path, position):
    columns = [*COLUMNS[:position], "note", *COLUMNS[position:]]
    file, queries = searches(tmp_path, PAIR, columns, column="note")
    assert read(file) == (queries, [])


@pytest.mark.parametrize("batch_rows", [1, 7, 100, 5000])
def test_many_pairs_are_read_wherever_a_block_ends(tmp_path, batch_rows):
    odd = dict.fromkeys(range(5, 300, 10), '"best tv') | dict.fromkeys(
        range(9, 300, 10), 'oled 55"'
    )
    file, queries = searches(tmp_path, odd | {0: '7" single'}, count=300)
    assert read(file, batch_rows=batch_rows) == (queries, [])


def test_empty_and_malformed_lines_between_them_hide_nothing(tmp_path):
    file, queries = searches(tmp_path, PAIR | {20: "a,b", 30: "dogs\n"})
    queries[30] = "dogs"
    assert read(file) == (queries[:20] + queries[21:], ["u20,1700000020,a,b"])


@pytest.mark.parametrize("seed", range(30))
def test_no_mix_of_stray_quotes_loses_a_row_uncounted(tmp_path, seed):
    rng = random.Random(seed)
    values = ['"best tv', 'oled 55"', '"a" b', 'a "b"', '"a, b"', '"', '""', '"a, b', 'a, b"', ""]
    odd = {n: rng.choice(values) for n in rng.sample(range(40), 8)} | {41: '"a', 45: 'b"'}
    file, _ = searches(tmp_path, odd, rng.sample([*COLUMNS, "note"], 4), count=50)
    assert sum(map(len, read(file, batch_rows=rng.choice([2, 5000])))) == 50


@pytest.mark.parametrize(
    ("one", "other"),
    [('"a" b,"" a', 'x,"a, b"'), ('a,"b', 'oled 55",'), ('"a,', '"" a,\nu,0,"b,"c" d')],
)
def test_a_line_that_is_quoted_wrongly_costs_only_itself(tmp_path, one, other):
    lines = ["user,time,query,note", f"u,1700000000,{one}", f"u,1700000001,{other}"]
    file = tmp_path / "a.csv"
    file.write_text("\n".join(lines))
    kept, rejected = read(file)
    assert lines[1] in rejected
    assert len(kept) + len(rejected) == len(file.read_text().splitlines()) - 1


def test_a_catalogue_has_no_times_but_many_rows_tell(tmp_path):
    titles = ['"Heroes', *["Up"] * 20, 'Single 12"']
    file = tmp_path / "a.csv"
    file.write_text("id,title\n" + "".join(f"v{n},{own}\n" for n, own in enumerate(titles)))
    assert read(file, VIDEOS, "title") == (titles, [])


@pytest.mark.parametrize("batch_rows", [1, 5000])
def test_what_can_be_read_either_way_is_refused_by_its_line(tmp_path, batch_rows):
    file = tmp_path / "a.csv"
    file.write_text("Videos\nid,title\n" + "v0,Up\n" * 50 + 'v1,"Heroes\nv2,Single 12"\n')
    with pytest.raises(InputError, match="line 53 opens a quote that line 54 closes") as error:
        read(file, VIDEOS, "title", batch_rows)
    assert str(file) in str(error.value)


@pytest.mark.parametrize("batch_rows", [1, 5000])
@pytest.mark.parametrize("columns", ["id title", "title id", "id title year", "id year title"])
def test_real_line_breaks_are_kept_beside_stray_quotes(tmp_path, columns, batch_rows):
    titles = [
        *("One\ntwo", "One, two\nthree, four", "a, b, c\nd, e, f\ng, h, i", "Ends\n", "\nStarts"),
        *('Says "hi",\n\n"bye"', "Tags:\ncats,dogs,fish", "red,green\nblue,pink", "a, b\n" * 30),
        "Budget 1,000\nGross of 2,000 a day",
    ]
    stray = ['7" single', '"Heroes', *["Up"] * 20, 'Single 12"']
    rows = [{"id": f"v{n}", "title": own, "year": "1999"} for n, own in enumerate(stray + titles)]
    table = [[row[name] for name in columns.split()] for row in rows]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        file.writelines(",".join(row) + "\n" for row in [columns.split(), *table[: len(stray)]])
        csv.writer(file).writerows(table[len(stray) :])
    assert read(tmp_path / "a.csv", VIDEOS, "title", batch_rows) == (stray + titles, [])
