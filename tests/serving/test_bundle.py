import json
import shutil
from contextlib import contextmanager

import pytest

from nextwatch.errors import InputError
from nextwatch.schemas.manifest import FORMAT
from nextwatch.serving import Recommender
from tests.commands import python

ANSWER_PROBES = """
import json, sys
from nextwatch.serving import Recommender

recommender = Recommender.load(sys.argv[1])
lists = [recommender.recommend(probe.user) for probe in recommender.manifest.probes]
print(json.dumps({"lists": lists, "modules": list(sys.modules)}))
"""


@contextmanager
def out_of_reach(folder):
    moved = folder.rename(folder.with_name(f"{folder.name}-moved"))
    try:
        yield
    finally:
        moved.rename(folder)


@pytest.fixture(scope="module")
def in_a_new_process(service_run, tmp_path_factory):
    """What a copy of the bundle answers, with the logs and the whole output folder gone."""
    copy = shutil.copytree(service_run.output.current, tmp_path_factory.mktemp("far") / "bundle")
    with out_of_reach(service_run.config_file.parent):
        process = python("-c", ANSWER_PROBES, copy)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.fixture
def bundle(service_run, tmp_path):
    return shutil.copytree(service_run.output.current, tmp_path / "bundle")


def test_a_copy_on_its_own_gives_the_stored_probe_scores(in_a_new_process, service):
    probes = service.manifest.probes
    assert len(probes) > 1
    for probe, rows in zip(probes, in_a_new_process["lists"], strict=True):
        assert [row["video"] for row in rows] == probe.videos
        assert [row["score"] for row in rows] == pytest.approx(probe.scores, rel=1e-6)


def test_serving_imports_neither_tfx_nor_beam(in_a_new_process):
    packages = {module.partition(".")[0] for module in in_a_new_process["modules"]}
    assert "tensorflow" in packages
    assert not packages & {"tfx", "tfx_bsl", "apache_beam", "tensorflow_transform"}


def test_an_index_from_another_bundle_is_refused(bundle, cycle_run):
    shutil.copytree(cycle_run.summary.bundle / "index", bundle / "index", dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"bundle/index/.*from another bundle"):
        Recommender.load(bundle)


def test_any_truncated_file_is_refused_by_name(bundle):
    files = [file for file in bundle.rglob("*") if file.is_file() and file.stat().st_size]
    assert len(files) > 20
    for file in files:
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(InputError, match=f"{file}: damaged"):
            Recommender.load(bundle)
        file.write_bytes(whole)


def test_a_missing_file_is_refused_by_name(bundle):
    (bundle / "ranker" / "saved_model.pb").unlink()
    with pytest.raises(InputError, match=r"ranker/saved_model\.pb: missing"):
        Recommender.load(bundle)


def test_a_newer_format_is_refused_whatever_else_it_holds(bundle):
    (bundle / "manifest.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match=r"manifest\.json: format \d+ is newer.*upgrade"):
        Recommender.load(bundle)


def test_a_recommender_goes_on_working_when_its_bundle_is_pruned(bundle, service):
    recommender = Recommender.load(bundle)
    shutil.rmtree(bundle)
    assert recommender.recommend("u17") == service.recommend("u17")
