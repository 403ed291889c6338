from itertools import islice

import numpy as np
import pytest

from nextwatch.models.training import training_set
from nextwatch.models.training.training_set import TrainingSet


def batches():
    """Example n has the label n, and a bag of n. Each batch pads its bags to another width."""
    for width, labels in enumerate(np.split(np.arange(1, 61, dtype=np.int32), 6), start=1):
        bags = np.pad(labels[:, None], [(0, 0), (0, width - 1)])
        yield {"label": labels, "age": labels.astype(np.float32), "bag": bags}


@pytest.fixture(params=[(1 << 20, 1), (300, 6)], ids=["in memory", "partly on disk"])
def examples(request, tmp_path, monkeypatch):
    block_bytes, blocks = request.param
    monkeypatch.setattr(training_set, "BLOCK_BYTES", block_bytes)
    examples = TrainingSet(batches(), tmp_path, ["label"])
    assert len(list(tmp_path.iterdir())) == max(0, blocks - training_set.BLOCKS_IN_MEMORY)
    return examples


def test_an_epoch_feeds_each_chosen_example_once_and_shuffled(examples):
    even = examples.targets["label"] % 2 == 0
    epoch = islice(examples.batches(even, 5, np.random.default_rng(0)), 6)
    fed = [int(bag.sum()) for batch in epoch for bag in batch["bag"]]
    assert sorted(fed) == list(range(2, 61, 2)) != fed


def test_a_subset_gathers_from_every_block(examples):
    subset = examples.subset(np.isin(examples.targets["label"], [3, 33, 60]))
    assert subset["bag"].sum(axis=1).tolist() == [3, 33, 60]
