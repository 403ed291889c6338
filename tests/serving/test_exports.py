"""A bundle's parts, opened by stock libraries in a process that cannot import nextwatch."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from nextwatch.schemas.time import to_moment
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.request import Request
from tests.commands import python

STOCK = """
import json, sys
sys.modules["nextwatch"] = sys.modules["tensorflow_transform"] = sys.modules["keras"] = None
sys.modules["scann.scann_ops.py.scann_ops"] = None
import pyarrow.parquet as pq, tensorflow as tf
from scann.scann_ops.py import scann_ops_pybind

def call(name, **given):
    model = tf.saved_model.load(f"{sys.argv[1]}/{name}")
    serve = model.signatures["serving_default"]
    missing = {tf.string: "", tf.float32: float("nan"), tf.int64: 0}
    specs = serve.structured_input_signature[1].items()
    inputs = {n: tf.constant(missing[s.dtype], s.dtype, [1] * s.shape.rank) for n, s in specs}
    return {n: own.numpy() for n, own in serve(**inputs | given).items()}

user = call("candidate", history=tf.constant([["v3", "v4"]]), example_age=tf.zeros(1))
index = scann_ops_pybind.load_searcher(f"{sys.argv[1]}/index")
rows, _ = index.search(user["user_vector"][0], 20)
videos = pq.read_table(f"{sys.argv[1]}/video_vectors.parquet")["video"].take(rows).to_pylist()
seconds = call("ranker", video=tf.constant(videos[:1]))["watch_time"]
print(json.dumps([videos, float(seconds[0])]))
"""


def test_tensorflow_scann_and_parquet_alone_give_the_same_candidates(service_run, service):
    process = python("-c", STOCK, service_run.summary.bundle)
    assert process.returncode == 0, process.stderr
    videos, seconds = json.loads(process.stdout)
    at = service.moment(Request(to_moment(service.manifest.as_of), history=["v3", "v4"]))
    network_alone = Funnel(service.funnel.corpus, service.funnel.sources[-1:])
    expected = network_alone.lists(at, 10)["video"].to_pylist()
    assert [video for video in videos if video not in ("v3", "v4")][:10] == expected
    assert seconds > 0


@pytest.mark.parametrize("network", ["candidate", "ranker"])
def test_no_op_calls_back_into_python(service_run, network):
    file = service_run.summary.bundle / network / "saved_model.pb"
    (graph,) = SavedModel.FromString(file.read_bytes()).meta_graphs
    ops = {op.name for op in graph.meta_info_def.stripped_op_list.op}
    assert "GatherV2" in ops or "ResourceGather" in ops
    assert not [op for op in ops if "PyFunc" in op]


def test_the_vectors_in_parquet_are_those_of_the_index(service_run):
    bundle = service_run.summary.bundle
    vectors = pq.read_table(bundle / "video_vectors.parquet")["vector"].to_pylist()
    assert np.array_equal(vectors, np.load(bundle / "index" / "dataset.npy"))


def test_nothing_is_pickled(service_run):
    for file in filter(lambda own: own.is_file(), service_run.summary.bundle.rglob("*")):
        assert file.suffix not in (".pkl", ".pickle")
        if file.suffix in (".npy", ".npz"):
            arrays = np.load(file, allow_pickle=False)
            arrays = arrays.values() if file.suffix == ".npz" else [arrays]
            assert all(own.dtype != object for own in arrays)
        else:
            assert not file.read_bytes().startswith((b"\x80\x04", b"\x80\x05"))
