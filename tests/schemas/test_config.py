from pathlib import Path

import pytest

from nextwatch.errors import InputError
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.settings import CandidateTransformSettings, RankerFeatures
from tests.commands import python

MINIMAL = "watches: {path: logs/*.csv, user: u, video: v, time: t}\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(*overrides, text=MINIMAL):
        (tmp_path / "my.yaml").write_text(text)
        return load_config(tmp_path / "my.yaml", overrides)

    return write_and_load


def test_relative_paths_start_at_the_config_file(load, tmp_path):
    assert load().watches.path == [f"{tmp_path}/logs/*.csv"]
    assert load().output == tmp_path / "out"


def test_an_override_needs_no_yaml_quotes(load, tmp_path):
    watches = load("watches.path=*.csv", "watches.time_format=%d/%m/%Y").watches
    assert (watches.path, watches.time_format) == ([f"{tmp_path}/*.csv"], "%d/%m/%Y")


def test_the_paper_preset_switches_off_all_that_the_paper_lacks(load):
    config = load("preset=paper")
    candidate, ranker = config.candidate, config.ranker
    assert (candidate.pooling, ranker.weighting, config.examples.repeat) == ("mean", "odds", True)
    assert candidate.negatives >= 2_000
    assert (candidate.popularity, candidate.mask_watched) == (False, False)
    assert not any(network.linear_path or network.dropout for network in (candidate, ranker))


def test_a_given_setting_wins_over_the_preset(load):
    candidate = load("preset=paper", "candidate.width=8").candidate
    assert (candidate.width, candidate.layers) == (8, [2048, 1024, 512, 256])


def test_a_stage_gets_the_presets_values_for_its_own_settings_and_no_others(load):
    given = CandidateTransformSettings.json_from(load("preset=paper", "seed=3"))
    own = CandidateTransformSettings.model_validate_json(given)
    assert (own.candidate.scaling, own.examples.repeat) == ("min-max", True)
    assert given == CandidateTransformSettings.json_from(load("preset=paper", "candidate.epochs=1"))
    with pytest.raises(AttributeError, match="seed"):
        _ = own.seed
    with pytest.raises(AttributeError, match="layers"):
        _ = own.candidate.layers
    with pytest.raises(TypeError, match="needs RankerFeatures"):
        own.require(RankerFeatures)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("watches.usr=u", "watches: unknown key 'usr'; did you mean 'user'"),
        ("examples.per_user=some", "examples.per_user: .*integer.*or.*'all'"),
        ("split.holdout=a while", "split.holdout: expected a duration"),
        ("watches.watch_time=played", "set watch_time_unit"),
        ("watches.min_seconds=5", "need a watch_time column"),
        ("watches.context=[os, os]", "'os' is listed twice"),
        ("ranker.matches={language: language}", "list 'language' in users.categorical"),
        ("candidate.without=[histroy]", "no feature 'histroy'; try history"),
        ("seed", "expected KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_explained(load, override, message):
    with pytest.raises(InputError, match=message):
        load(override)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "expected settings"), ("watches: [", "not valid YAML"), ("seed: 1", "watches: field")],
)
def test_a_bad_file_is_named(load, text, message):
    with pytest.raises(InputError, match=rf"my\.yaml: {message}"):
        load(text=text)


def test_the_page_of_settings_is_the_schemas():
    docs = Path(__file__).parents[2] / "docs"
    assert python(docs / "generate_settings.py").stdout == (docs / "settings.md").read_text()
