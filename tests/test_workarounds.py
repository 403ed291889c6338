"""Each private part of a library that we rely on. A failure here names what an upgrade changed."""

import inspect
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import tensorflow as tf
from ml_metadata.proto.metadata_store_pb2 import Event
from tfx.orchestration.portable.launcher import Launcher

from nextwatch.runs.metadata_sql import _ORPHANS
from nextwatch.serving.exported import ExportedNetwork

FEATURES = {"b": pa.array([1, 2], pa.float32()), "a": pa.array([10, 20], pa.float32())}


class Difference(tf.Module):
    def __init__(self):
        self.scale = tf.Variable(2.0)

    @tf.function(input_signature=[{own: tf.TensorSpec([None], name=own) for own in FEATURES}])
    def serve(self, raw):
        return {"z": self.scale * (raw["a"] - raw["b"]), "y": raw["b"]}


def as_lists(outputs):
    return {name: np.asarray(own).tolist() for name, own in outputs.items()}


def test_a_flat_call_takes_its_inputs_in_the_order_of_their_names():
    assert as_lists(ExportedNetwork(Difference())(FEATURES)) == {"z": [18, 36], "y": [1, 2]}


def test_a_session_loads_a_saved_model_and_gives_a_callable(tmp_path):
    tf.saved_model.save(module := Difference(), str(tmp_path), signatures=module.serve)
    assert as_lists(ExportedNetwork.load(tmp_path)(FEATURES)) == {"z": [18, 36], "y": [1, 2]}


def test_the_launcher_opens_its_port_only_for_an_operator_and_before_it_runs_the_executor():
    source = inspect.getsource(Launcher.launch)
    steps = ["if self._executor_operator:", "ExecutionWatcher(", "self._run_executor("]
    places = [source.index(step) for step in steps]
    assert places == sorted(places)


def test_ml_metadata_has_no_table_that_pruning_overlooks(cycle_run):
    with closing(sqlite3.connect(cycle_run.output.metadata)) as database:
        found = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    never_grow = {"Type", "ParentType", "TypeProperty", "MLMDEnv", "sqlite_sequence"}
    assert {name for (name,) in found} == {*_ORPHANS} | never_grow
    assert Event.OUTPUT == 4
