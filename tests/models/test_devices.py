"""What can be known about training on a GPU without one."""

import json
import shutil

import pytest
import tensorflow as tf
from numba import _dynfunc as any_library
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from nextwatch.errors import InputError
from tests.commands import python
from tests.nights import Nights

ON_A_SECOND_DEVICE = """
import json, sys
from pathlib import Path
import tensorflow as tf

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tests.models.test_devices import observe
print(json.dumps(observe(Path(sys.argv[1]))))
"""
DEVICE = "/device:CPU:1"
"""It stands in for the GPU, and CPU:0 is the host."""


def observe(folder):
    """One step of each network: what TensorFlow ran where, and the graph that it was given."""
    from tensorflow.python.eager import context

    from nextwatch.components.trainer import network_trainer
    from tests.jobs import Jobs
    from tests.tiny_logs import random_logs

    graphs, real = [], tf.function
    tf.function = lambda *a, **k: graphs.append(real(*a, **k)) or graphs[-1]
    network_trainer.training_device = lambda _: DEVICE
    # Enough videos that the log weights are too wide to be packed, in either precision.
    jobs, found = Jobs(random_logs(0, users=20, videos=99, events=400).write(folder)), {}
    for stage in ("candidate", "ranker"):
        loop, _ = jobs.training(stage).untrained(jobs.config)
        step, batch = loop.training_step, loop.examples.first(16)
        context.enable_run_metadata()
        step.train([(batch, 1.0)])
        *_, ran = context.export_run_metadata().function_graphs
        context.disable_run_metadata()
        (function,) = graphs[-1]._list_all_concrete_functions()
        fed = [own for own in function.inputs if own.dtype != tf.resource]
        changing = _depending_on(function.inputs)
        found[stage] = {
            "tables": len({own.space for own in step.model.training_features} - {None}),
            "in": [own.dtype.name for own in fed],
            "out": len(function.outputs),
            "devices": sorted({n.device[-13:] for own in ran.partition_graphs for n in own.node}),
            "without kernel": sorted({op.type for op in changing if not _gpu_kernels(op)}),
            "through the host": sorted({op.type for op in changing if _uses_host(op, changing)}),
        }
    return found


def _depending_on(tensors):
    """The other ops are constants by the time a step runs."""
    ops, waiting = set(), [op for tensor in tensors for op in tensor.consumers()]
    while waiting:
        if (op := waiting.pop()) not in ops:
            ops.add(op)
            if op.type != "Shape" or not op.inputs[0].shape.is_fully_defined():
                waiting += [user for output in op.outputs for user in output.consumers()]
    return {op for op in ops if op.type != "Shape"}


def _gpu_kernels(op):
    """For the op's own types."""
    return [
        kernel
        for kernel in get_registered_kernels_for_op(op.type).kernel
        if kernel.device_type in ("GPU", "DEFAULT")
        and all(
            op.node_def.attr[own.name].type in own.allowed_values.list.type
            for own in kernel.constraint
        )
    ]


def _uses_host(op, changing):
    """Whether a value that changes is in host memory, where TensorFlow keeps every int32."""
    (kernel, *_), declared = _gpu_kernels(op), op.op_def
    names = [own.name for own in declared.input_arg]
    is_one_each = len(names) == len(op.inputs)
    on_host = [
        tensor
        for name, tensor in zip(names, op.inputs, strict=False)
        if is_one_each and name in kernel.host_memory_arg and tensor.op in changing
    ]
    results = {own.name for own in declared.output_arg} & set(kernel.host_memory_arg)
    return bool(on_host or results) or any(own.dtype == tf.int32 for own in op.outputs)


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    """In a process of its own, since devices are set before TensorFlow starts."""
    process = python("-c", ON_A_SECOND_DEVICE, tmp_path_factory.mktemp("devices"))
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1])


@pytest.fixture(params=["candidate", "ranker"])
def network(request, observed):
    return observed[request.param]


def test_the_layers_and_their_optimiser_are_on_the_device_alone(network):
    assert network["devices"] == [DEVICE]


def test_every_op_of_the_step_has_a_gpu_kernel_that_stays_on_it(network):
    assert (network["without kernel"], network["through the host"]) == ([], [])


@pytest.mark.parametrize(("stage", "others"), [("candidate", 4), ("ranker", 3)])
def test_a_step_copies_each_tables_sums_both_ways_and_few_other_arrays(observed, stage, others):
    """In go the packed numbers, the dropout, the rate and any log weights. Out comes the loss."""
    step = observed[stage]
    assert (len(step["in"]), step["out"]) == (step["tables"] + others, step["tables"] + 1)
    assert set(step["in"]) <= {"float32", "bfloat16"}


def test_the_cuda_library_that_tensorflow_overlooks_is_loaded(tmp_path):
    library = tmp_path / "nvidia" / "cusolver" / "lib" / "libcusolver.so.11"
    library.parent.mkdir(parents=True)
    shutil.copy(any_library.__file__, library)
    script = (
        f"import sys; sys.path.insert(0, '{tmp_path}');"
        "from nextwatch.models.training.devices import training_device;"
        "training_device('auto'); print(open('/proc/self/maps').read())"
    )
    assert str(library) in python("-c", script).stdout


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
