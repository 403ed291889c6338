"""Each change reruns the stages that it affects, and no others."""

import os
import pkgutil
import shutil
import sys
from pathlib import Path

import grimp
import pytest

from nextwatch.logs.preflight import usable
from nextwatch.pipeline import cache_keys
from nextwatch.pipeline.dag import build_pipeline
from nextwatch.schemas.stages import REPORT, STAGES
from tests.jobs import records_in
from tests.nights import Nights, rerun, usual_day
from tests.tiny_logs import random_logs

ROOT = str(Path(__file__).parents[2])
FROM_EXAMPLES = {f"Candidate{s}" for s in ("Examples", "Statistics", "Validator", "Transform")}
EVERYTHING = {"Ingest", "Split", *FROM_EXAMPLES}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return Nights.of(tmp_path_factory.mktemp("caching"), days=8, split={"window": "3d"})


@pytest.fixture
def first(service):
    return service.run(5, until="examples")


def test_with_no_change_nothing_reruns(service, first):
    assert all(stage.cached for stage in service.run(5, until="examples").stages)


def test_a_new_day_reruns_everything_but_not_for_an_earlier_window(service, first):
    service.export(8)
    assert rerun(service.run(5, until="examples")) == set()
    assert rerun(moved := service.run(9, until="examples")) == EVERYTHING
    assert moved.window.training_watches == 2 * len(usual_day(8))


def test_a_file_rewritten_with_the_same_size_and_time_is_noticed(service, first):
    before = service.file(3).stat()
    service.export(3, usual_day(3, cycle="bacdefghijklmnopqrst"))
    os.utime(service.file(3), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert service.file(3).stat().st_size == before.st_size
    assert rerun(service.run(5, until="examples")) == EVERYTHING


def test_a_setting_reruns_the_stages_that_use_it(service, first):
    changed = service.run(5, "candidate.vocabulary=7", "ranker.history=3", until="examples")
    assert rerun(changed) == {"CandidateTransform"}


def test_changed_code_reruns_the_stages_that_import_it(service, first, monkeypatch):
    def edited(module, source=cache_keys._source):
        changed = module.endswith((".transform.quantiles", ".serving.similar"))
        return source(module) + "# edited" if changed else source(module)

    monkeypatch.setattr(cache_keys, "_source", edited)
    assert rerun(service.run(5, until="examples")) == {"CandidateTransform"}


@pytest.mark.parametrize("damage", [os.remove, lambda file: os.truncate(file, 100)])
def test_a_lost_shard_is_made_again(service, first, damage):
    shard = min(first.output_of("CandidateExamples").glob("Split-train/*"))
    whole = records_in([shard])
    damage(shard)
    again = service.run(5, until="examples")
    assert rerun(again) == FROM_EXAMPLES
    assert records_in([again.output_of("CandidateExamples") / "Split-train" / shard.name]) == whole


def test_the_code_of_a_stage_is_all_that_it_imports(tmp_path, monkeypatch):
    # Grimp cannot follow setup.py's mapping of folders to packages.
    for layer in (own.name for own in pkgutil.iter_modules([ROOT]) if own.ispkg):
        inner = "" if layer == "nextwatch" else layer
        shutil.copytree(Path(ROOT, layer), tmp_path / "nextwatch" / inner, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(tmp_path)
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "nextwatch")
        graph = grimp.build_graph("nextwatch", cache_dir=None)
    stages = build_pipeline(usable(random_logs(0).config, {})).components
    assert (*(stage.id for stage in stages), REPORT) == STAGES
    for stage in stages:
        modules = set(cache_keys.modules_of(stage))
        assert bool(modules) != stage.id.endswith("Statistics")
        assert modules <= graph.modules
        assert all(graph.find_upstream_modules(own) <= modules for own in modules)
