"""What the networks run on, and what keeps TensorFlow off the GPUs otherwise.

TensorFlow settles its devices for the whole process at its first operation, and by default takes
all the memory of every GPU then. So the first of `training_device` and `hide_gpus` decides.
"""

import ctypes
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import tensorflow as tf

from nextwatch.errors import InputError


def training_device(wanted: str) -> str:
    """For the setting `device`: TensorFlow's name of the first GPU, or else of the CPU."""
    _leave_a_core()
    if wanted == "cpu":
        hide_gpus()
    else:
        _load_cusolver()
        _grow_gpu_memory()
    gpus = [] if wanted == "cpu" else tf.config.list_logical_devices("GPU")
    if wanted == "gpu" and not gpus:
        raise InputError(
            "device is gpu, but the GPUs were hidden from TensorFlow earlier in this process, as "
            "by a run with device: cpu. Train in a new process"
            if tf.config.list_physical_devices("GPU")
            else "device is gpu, but TensorFlow finds none. It needs NVIDIA's driver, and the CUDA "
            "libraries that `make install-gpu` brings"
        )
    return str((gpus or tf.config.list_logical_devices("CPU"))[0].name)


def hide_gpus() -> None:
    """For the rest of the process, unless TensorFlow has started already."""
    with suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")


def _leave_a_core() -> None:
    """For the embedding rows. An op that is split over all cores waits for the one they have."""
    if not tf.config.threading.get_intra_op_parallelism_threads():
        with suppress(RuntimeError):
            cores = len(os.sched_getaffinity(0))
            tf.config.threading.set_intra_op_parallelism_threads(max(cores - 1, 1))


def _load_cusolver() -> None:
    """TensorFlow looks in all of NVIDIA's packages but this one, and without it finds no GPU."""
    for folder in getattr(find_spec("nvidia"), "submodule_search_locations", ()):
        for library in Path(folder).glob("cusolver/lib/libcusolver.so.*"):
            with suppress(OSError):  # TensorFlow then finds no GPU, and logs why.
                ctypes.CDLL(str(library))


def _grow_gpu_memory() -> None:
    """As it is needed, unless TensorFlow has started or the caller has set memory up."""
    gpus, memory = tf.config.get_visible_devices("GPU"), tf.config.experimental
    if any(
        tf.config.get_logical_device_configuration(gpu) or memory.get_memory_growth(gpu) is not None
        for gpu in gpus
    ):
        return
    with suppress(RuntimeError):
        for gpu in gpus:
            memory.set_memory_growth(gpu, True)


def cpu_session() -> tf.compat.v1.Session:
    """An empty one, which neither touches a GPU nor settles what the rest of the process sees."""
    settings = tf.compat.v1.ConfigProto(
        device_count={"GPU": 0},
        allow_soft_placement=True,  # For a network that was trained on a GPU.
        intra_op_parallelism_threads=tf.config.threading.get_intra_op_parallelism_threads(),
        inter_op_parallelism_threads=tf.config.threading.get_inter_op_parallelism_threads(),
    )
    return tf.compat.v1.Session(graph=tf.Graph(), config=settings)


def describe(device: str) -> str:
    """Such as "CPU", or "GPU (NVIDIA L4)"."""
    if "GPU" not in device:
        return "CPU"
    details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
    return f"GPU ({details.get('device_name')})"
