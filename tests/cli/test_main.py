"""Mistakes that can be known at once are reported at once."""

import pytest

from tests.commands import NEXTWATCH, python

CONFIG = "watches: {path: watches.csv, user: user_id, video: video_id, time: ts}\n"
WATCHES = "user_id,video_id,ts\nann,a,2026-03-01\n"
HEAVY = {"tensorflow", "keras", "tfx", "apache_beam", "scann"}


def refusal(*arguments):
    """The message of a command that exits with 2, having loaded nothing heavy."""
    process = python("-X", "importtime", NEXTWATCH, *arguments)
    lines = process.stderr.splitlines()
    imports = [line for line in lines if line.startswith("import time:")]
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports}
    message = "\n".join(line for line in lines if line not in imports)
    assert (process.returncode, process.stdout) == (2, ""), message
    assert "nextwatch" in loaded
    assert not loaded & HEAVY
    assert "Traceback" not in message
    return message


@pytest.mark.parametrize(
    ("config", "watches", "options", "named"),
    [
        (CONFIG + "exmaples: {}", WATCHES, [], ["my.yaml", "'exmaples'", "mean 'examples'"]),
        (CONFIG, WATCHES, ["--set", "examples.history=0"], ["examples.history"]),
        (CONFIG, WATCHES, ["--as-of", "yesterday"], ["--as-of", "'yesterday'"]),
        (CONFIG, WATCHES, ["--set", "watches.path=*.parquet"], ["watches.path", "*.parquet"]),
        (
            CONFIG,
            WATCHES,
            ["--set", "watches.context=[device]"],
            ["watches.csv", "'device'", "watches.context", "'user_id', 'video_id', 'ts'"],
        ),
        (CONFIG, "user_id,video_id,ts\n", [], ["watches.csv", "no rows"]),
        (CONFIG, "user_id,video_id,ts\n" + "ann,a,soon\n" * 20, [], ["watches.csv", "'ts'"]),
    ],
    ids=["key", "value", "time", "path", "column", "no rows", "no usable row"],
)
def test_bad_config_or_data_is_named(tmp_path, config, watches, options, named):
    (tmp_path / "my.yaml").write_text(config)
    (tmp_path / "watches.csv").write_text(watches)
    message = refusal("run", tmp_path / "my.yaml", "--json", *options)
    assert [name for name in named if name not in message] == []
    assert not (tmp_path / "out").exists()


def test_a_folder_that_is_no_bundle_is_named(tmp_path):
    assert f"{tmp_path}: not a bundle" in refusal("recommend", tmp_path, "--user", "ann")


def test_a_missing_record_file_is_named(tmp_path):
    assert "gone.tfrecord: no such file" in refusal("inspect", tmp_path / "gone.tfrecord")


def test_the_demo_never_writes_among_someones_files(tmp_path):
    (tmp_path / "nextwatch.yaml").write_text(CONFIG)
    assert "new or empty folder" in refusal("demo", "--out", tmp_path)
    assert (tmp_path / "nextwatch.yaml").read_text() == CONFIG
