"""What the networks run on, and what keeps TensorFlow off the GPUs otherwise.

TensorFlow settles its devices for the whole process at its first operation, and by default takes
all the memory of every GPU then. So the first of `training_devices` and `hide_gpus` decides.
"""

from collections.abc import Sequence
from contextlib import suppress

import tensorflow as tf

from nextwatch.errors import InputError


def training_devices(wanted: str) -> list[str]:
    """For the setting `device`: TensorFlow's names of all the GPUs, or else of the CPU."""
    if wanted == "cpu":
        hide_gpus()
    else:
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
    return [device.name for device in gpus or tf.config.list_logical_devices("CPU")[:1]]


def hide_gpus() -> None:
    """For the rest of the process, unless TensorFlow has started already."""
    with suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")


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


def describe(devices: Sequence[str]) -> str:
    """Such as "CPU", or "GPU:0 (NVIDIA L4), GPU:1 (NVIDIA L4)"."""
    if "GPU" not in devices[0]:
        return "CPU"
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return ", ".join(f"GPU:{n} ({own.get('device_name')})" for n, own in enumerate(details))


def strategy(devices: Sequence[str]) -> tf.distribute.Strategy:
    """Weights stay on the first device, since a step needs only a few rows of the large tables."""
    if len(devices) < 2:
        return tf.distribute.get_strategy()
    return tf.distribute.experimental.CentralStorageStrategy(devices, devices[0])
