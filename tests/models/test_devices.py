"""What can be known about training on GPUs without one."""

import json

import pytest
import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from nextwatch.errors import InputError
from tests.commands import python
from tests.nights import Nights

TRAIN_ON_ONE_AND_TWO = """
import json, sys
from pathlib import Path
import tensorflow as tf

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tests.models.test_devices import compare
print(json.dumps(compare(Path(sys.argv[1]))))
"""


def compare(folder):
    """For each network: how far two devices end from one, how far one moved, and the ops used."""
    from nextwatch.components.trainer import network_trainer as module
    from tests.jobs import Jobs
    from tests.tiny_logs import random_logs

    calm = {"dropout": 0, "blank_share": 0, "batch_size": 16}
    settings = {"candidate": calm | {"negatives": 6}, "ranker": calm}
    logs = random_logs(0, users=20, videos=30, events=400).with_settings(settings)
    jobs, cpus, found = Jobs(logs.write(folder)), tf.config.list_logical_devices("CPU"), {}
    for stage in ("candidate", "ranker"):
        training, ends = jobs.training(stage), []
        for count in (1, 2):
            module.training_devices = lambda _, count=count: [cpu.name for cpu in cpus[:count]]
            loop, _ = training.untrained(jobs.config)
            start = _weights(loop)
            loop.speed(steps=10)
            ends.append(_weights(loop))
        graph = loop.training_step.train.get_concrete_function().graph.as_graph_def()
        found[stage] = {
            "apart": float(tf.norm(ends[0] - ends[1])),
            "moved": float(tf.norm(ends[0] - start)),
            "devices": sorted({node.device for node in _nodes(graph) if node.op == "MatMul"}),
            "without kernel": sorted({_named(n) for n in _nodes(graph) if not _has_gpu_kernel(n)}),
        }
    return found


def _weights(loop):
    return tf.concat([tf.reshape(variable, [-1]) for variable in loop.training_step.variables], 0)


def _nodes(graph):
    return [*graph.node, *(node for own in graph.library.function for node in own.node_def)]


def _types(node):
    return {name: value.type for name, value in node.attr.items() if value.HasField("type")}


def _named(node):
    return f"{node.op}({', '.join(tf.as_dtype(own).name for own in _types(node).values())})"


def _has_gpu_kernel(node):
    """For the node's own types."""
    types = _types(node)
    return any(
        kernel.device_type in ("GPU", "DEFAULT")
        and all(
            types[own.name] in own.allowed_values.list.type
            for own in kernel.constraint
            if own.name in types
        )
        for kernel in get_registered_kernels_for_op(node.op).kernel
    )


@pytest.fixture(scope="module", params=["candidate", "ranker"])
def network(request, compared):
    return compared[request.param]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """In a process of its own, since devices are set before TensorFlow starts."""
    process = python("-c", TRAIN_ON_ONE_AND_TWO, tmp_path_factory.mktemp("devices"))
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])


def test_two_devices_learn_what_one_does(network):
    assert len(network["devices"]) == 2
    assert network["apart"] < 1e-3 * network["moved"]


def test_every_op_of_the_step_has_a_gpu_kernel(network):
    assert network["without kernel"] == []


def test_the_log_names_the_device(cycle_run):
    device = cycle_run.summary.training["candidate"].device
    log = (cycle_run.summary.folder / "run.log").read_text()
    assert f"Training the candidate network on {device}" in log


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there_stops_before_any_work(tmp_path):
    service = Nights.of(tmp_path, days=2, device="gpu")
    with pytest.raises(InputError, match="make install-gpu"):
        service.run(2)
    assert not service.output.artifacts.exists()
