"""What the networks train on."""

from collections.abc import Sequence

import tensorflow as tf

from nextwatch.schemas.errors import InputError


def training_devices(wanted: str) -> list[str]:
    """For the setting `device`: TensorFlow's names of all the GPUs, or else of the CPU."""
    gpus = [] if wanted == "cpu" else tf.config.list_logical_devices("GPU")
    if wanted == "gpu" and not gpus:
        raise InputError(
            "device is gpu, but TensorFlow finds none. It needs NVIDIA's driver, and the CUDA "
            "libraries that `make install-gpu` brings"
        )
    return [device.name for device in gpus or tf.config.list_logical_devices("CPU")[:1]]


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
