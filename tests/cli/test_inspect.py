import pytest

from nextwatch.schemas.vocabulary import read_vocabulary
from tests.commands import json_lines, nextwatch, python
from tests.tiny_logs import CYCLE, Logs, column, event


@pytest.fixture
def inspect(command):
    return lambda *arguments: json_lines(command("inspect", *arguments, "--json"))


def test_json_is_all_that_is_printed(service_run):
    options = ["--stage", "ranker", "--transformed", "--limit", 600, "--json"]
    process = nextwatch("inspect", service_run.config_file, *options)
    assert (process.returncode, process.stderr) == (0, "")
    assert len(json_lines(process.stdout)) == 600


@pytest.mark.parametrize("stage", ["candidate", "ranker"])
def test_a_limit_of_zero_shows_a_whole_split(inspect, service_run, stage):
    records = inspect(service_run.config_file, "--stage", stage, "--split", "eval", "--limit", 0)
    assert len(records) == service_run.summary.examples[stage].records["eval"] > 5


@pytest.mark.parametrize("user", ["7", "a\nb"])
def test_one_users_records_are_raw_with_the_history_oldest_first(inspect, cycle_run, user):
    watched = CYCLE[CYCLE.index(user) :][:5]
    records = inspect(cycle_run.config_file, "--user", user, "--limit", 0)
    assert column(records, "label") == watched
    assert column(records, "history") == [watched[:n] for n in range(5)]
    assert column(records, "weight") == pytest.approx([(50 / 5) ** 0.5] * 5)
    assert records[0]["example_age"] - records[1]["example_age"] == pytest.approx(0.01, abs=1e-5)


def test_transformed_records_hold_rows_of_the_vocabulary_newest_first(inspect, cycle_run):
    vocabulary = [None, *read_vocabulary(cycle_run.output.transform("candidate"), "video").tolist()]
    record = inspect(cycle_run.config_file, "--user", "a", "--transformed")[2]
    assert vocabulary[record["label"]] == "c"
    assert [vocabulary[row] for row in record["history"]] == ["b", "a"]
    assert 0 <= record["example_age"][0] < 1


def test_people_get_a_table_with_titles_or_a_card_for_each_record(command, service_run, service):
    table = command("inspect", service_run.config_file, "--user", "u17", "--limit", 50)
    titles = {watch["title"] for watch in service.watched("u17")[:9]} - {None}
    assert table.count("example_age") == 1
    assert titles
    assert all(title.split()[0] in table for title in titles)
    assert command("inspect", service_run.config_file, "--full").count("user__region") == 5


def test_a_card_has_raw_and_transformed_values_side_by_side(command, inspect, cycle_run):
    options = [cycle_run.config_file, "--user", "a", "--limit", 1, "--transformed"]
    rows = [line.split() for line in command("inspect", *options).splitlines()]
    assert ["label", "a", str(inspect(*options)[0]["label"])] in rows


def test_records_show_without_tensorflow(cycle_run):
    script = "import sys; sys.modules['tensorflow'] = None; import nextwatch.__main__"
    assert "example_age" in python("-c", script, "inspect", cycle_run.config_file).stdout


def test_before_any_run_it_says_how_to_make_examples(command, tmp_path):
    config_file = Logs([event("ann", "a", 1)]).write(tmp_path)
    assert "--until examples" in command("inspect", config_file, status=2)
