"""The paper's Figure 4: a new video's predicted popularity over time, against its true one."""

import numpy as np
from scipy.special import softmax

from nextwatch.arrays.columns import Floats, Ints
from nextwatch.models.candidate.model import CandidateModel
from nextwatch.models.training.training_set import TrainingSet
from nextwatch.schemas.features import EXAMPLE_AGE
from nextwatch.tools.ablation.results import Curve, Measurement

_STRETCHES = 20
_VIDEOS = 20
_USERS = 200


def popularity_curves(model: CandidateModel, examples: TrainingSet) -> Measurement:
    """The error over the most watched new videos, and the curve of the first of them.

    The error is the summed gap between predicted and true shares, over the summed true shares.
    """
    labels, ages, weights = (examples.targets[name] for name in ("label", "age", "weight"))
    stretches = np.array_split(np.argsort(-ages, kind="stable"), min(_STRETCHES, len(ages)))
    vectors = model.video_vectors()
    shares = np.array(  # [stretches, videos]
        [np.bincount(labels[s] - 1, weights[s], len(vectors)) / weights[s].sum() for s in stretches]
    )
    videos = _new_and_popular(shares)

    # The same users throughout, so that only the example age changes along the curve.
    users = examples.subset(np.arange(len(ages)) % max(1, len(ages) // _USERS) == 0)
    predicted = []
    for stretch in stretches:
        middle = examples.subset(np.arange(len(ages)) == stretch[len(stretch) // 2])
        age = np.tile(middle[EXAMPLE_AGE.name], (len(users["age"]), 1))
        queries = model.outputs(model.inputs({**users, EXAMPLE_AGE.name: age}))["user_vector"]
        probabilities = softmax(queries.numpy() @ vectors.T, axis=1)[:, videos]
        predicted.append(np.average(probabilities, axis=0, weights=users["weight"]))

    true, guessed = shares[:, videos], np.array(predicted)
    curve = Curve(
        days=[-float(np.median(ages[stretch])) for stretch in stretches],
        true=true[:, 0].tolist(),
        predicted=guessed[:, 0].tolist(),
    )
    return Measurement(value=np.abs(guessed - true).sum() / true.sum(), curve=curve)


def _new_and_popular(shares: Floats) -> Ints:
    """Of the videos that nobody watched in the first tenth of the window, if there are any."""
    totals, is_new = shares.sum(axis=0), ~shares[: max(1, len(shares) // 10)].any(axis=0)
    ranked = totals * is_new if (totals * is_new).any() else totals
    return np.argsort(-ranked, kind="stable")[: min(_VIDEOS, np.count_nonzero(ranked))]
