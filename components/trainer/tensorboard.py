"""Training curves as TensorBoard logs."""

from collections.abc import Sequence

import tensorflow as tf

from nextwatch.schemas.summary import Check


def write_curves(folder: str, checks: Sequence[Check]) -> None:
    # tf.summary.scalar needs the TensorBoard package, which only a reader should have to install.
    metadata = tf.compat.v1.SummaryMetadata()
    metadata.plugin_data.plugin_name = "scalars"
    writer = tf.summary.create_file_writer(folder)
    with writer.as_default():
        for check in checks:
            for name, loss in check.model_dump(exclude={"step"}, exclude_none=True).items():
                tf.summary.write(name, loss, check.step, metadata)
    writer.close()
