"""A bundle that is no longer served is freed, and any change of the manifest is a new bundle."""

import ctypes
import gc
import shutil

import pytest

from nextwatch.bundles.output import set_link
from nextwatch.schemas.manifest import Manifest
from nextwatch.serving import Recommender
from nextwatch.serving.http.live import LiveBundle
from nextwatch.storage.files import checksum


class Mallinfo(ctypes.Structure):
    _fields_ = [(f"field{n}", ctypes.c_size_t) for n in range(10)]


def allocated_megabytes():
    """Unlike the resident size, this does not depend on where earlier tests left holes."""
    mallinfo = ctypes.CDLL("libc.so.6").mallinfo2
    mallinfo.restype = Mallinfo
    mapped, on_heap = (found := mallinfo()).field4, found.field7
    return (mapped + on_heap) / 1e6


@pytest.fixture
def copy(service_run, tmp_path):
    def copied(name, **changes):
        folder = shutil.copytree(service_run.summary.bundle, tmp_path / name)
        Manifest.read(folder).model_copy(update=changes).write(folder)
        return folder

    return copied


def test_swaps_leave_memory_level_and_spare_a_request_on_the_old_bundle(copy, service, tmp_path):
    bundles = [copy(name, version=name) for name in "ab"]
    set_link(link := tmp_path / "current", bundles[0])
    live, sizes = LiveBundle(link), []
    for swap in range(1, 4):
        old = live.recommender
        set_link(link, bundles[swap % 2])
        live.refresh()
        live.refresh()
        assert live.recommender.manifest.version == "ab"[swap % 2]
        assert old.recommend("u3")[0]["score"] == service.recommend("u3")[0]["score"]
        sizes.append(allocated_megabytes())
    assert sizes[-1] - sizes[0] < 5


def test_dropping_a_recommender_frees_it_at_once_and_spares_its_twin(service_run, service):
    expected = service.recommend("u3")
    gc.collect()
    gc.disable()
    try:
        before = allocated_megabytes()
        assert Recommender.load(service_run.summary.bundle).recommend("u3") == expected
        assert allocated_megabytes() - before < 5
    finally:
        gc.enable()
    assert service.recommend("u3") == expected


def test_other_files_under_the_same_version_are_taken_up_at_once(copy):
    live = LiveBundle(folder := copy("bundle"))
    first, manifest = live.recommender, Manifest.read(folder)
    live.refresh()
    assert live.recommender is first

    (folder / "note").write_text("new")
    manifest.checksums["note"] = "wrong"
    manifest.write(folder)
    live.refresh()
    assert live.recommender is first
    assert "damaged" in live.problem

    manifest.checksums["note"] = checksum(folder / "note")
    manifest.write(folder)
    live.refresh()
    assert (live.recommender.manifest.checksums, live.problem) == (manifest.checksums, None)
