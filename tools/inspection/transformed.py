"""Records as the network takes them. This is the one view that needs TensorFlow."""

from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.coders import example_coder

from nextwatch.components.transform.preprocessing import network_batch
from nextwatch.models.training.devices import hide_gpus
from nextwatch.tools.inspection.records import Record, Selection, plain


def raw_and_transformed(selection: Selection, graph: Path) -> Iterator[tuple[Record, Record]]:
    """`graph` is TF-Transform's, on this machine."""
    hide_gpus()
    output = tft.TFTransformOutput(str(graph))
    spec, layer = output.raw_feature_spec(), output.transform_features_layer()
    for table in selection.tables():
        (batch,) = table.combine_chunks().to_batches()
        parsed = tf.io.parse_example(example_coder.RecordBatchToExamples(batch), spec)
        columns = {name: own.numpy().tolist() for name, own in network_batch(layer(parsed)).items()}
        for row, record in enumerate(selection.records_of(table)):
            padded = {name: plain(values[row]) for name, values in columns.items()}
            lists = {name: len(own) for name, own in record.items() if isinstance(own, list)}
            yield record, {n: own[: lists[n]] if n in lists else own for n, own in padded.items()}
