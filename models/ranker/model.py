"""Ranking as weighted logistic regression: how long an impression will be watched."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from nextwatch.models.embeddings.embeddings import Embeddings
from nextwatch.models.layers.inputs import Tensor, Tensors
from nextwatch.models.model import Model
from nextwatch.models.ranker.layers import RankerLayers
from nextwatch.models.ranker.objectives import OBJECTIVES
from nextwatch.models.ranker.objectives.objective import Outcomes
from nextwatch.schemas.features import Feature
from nextwatch.schemas.settings import RankerTrainerSettings
from nextwatch.schemas.summary import Sizes

_LEAST_WEIGHT = 1e-3
_LARGEST_LOGIT = 20.0
"""Years of watch time. It keeps exp() finite, whatever a request holds."""


class RankerModel(Model):
    """Args:
    vocabularies: The number of ids in each space.
    targets: The `clicked` and `watch_time` of every training example.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        vocabularies: Mapping[str, int],
        targets: Mapping[str, NDArray[np.generic]],
        sizes: Sizes,
        config: RankerTrainerSettings,
    ) -> None:
        self.features = features
        self._settings = config.ranker
        self._objectives = [own for own in OBJECTIVES if own.applies(config.ranker)]
        clicked, seconds = (np.asarray(targets[n], np.float32) for n in ("clicked", "watch_time"))
        # A click of unknown length is taken to be of the usual one.
        self._usual_seconds = float(np.nanmean(seconds[clicked > 0]))
        outcomes = {**targets, "watch_time": np.nan_to_num(seconds, nan=self._usual_seconds)}
        base_logits = [
            float(np.log(max(np.sum(positive), _LEAST_WEIGHT) / max(np.sum(negative), 1)))
            for positive, negative in self._weights(outcomes)
        ]
        self.layers = RankerLayers(features, sizes.layers, base_logits, config.ranker)
        shapes = {space: (ids, sizes.widths[space]) for space, ids in vocabularies.items()}
        self.embeddings = Embeddings(shapes, config.seed)

    def losses(self, inputs: Tensors, precision: str) -> Tensor:
        logits = self.layers(dict(inputs), precision=precision)
        seconds = inputs["watch_time"]
        seconds = ops.where(ops.isnan(seconds), self._usual_seconds, seconds)
        return sum(
            positive * ops.softplus(-logits[:, head]) + negative * ops.softplus(logits[:, head])
            for head, (positive, negative) in enumerate(
                self._weights({**inputs, "watch_time": seconds})
            )
        )

    def outputs(self, inputs: Tensors) -> dict[str, Tensor]:
        odds = ops.exp(ops.minimum(self.layers(dict(inputs)), _LARGEST_LOGIT))
        return {own.name: odds[:, head] for head, own in enumerate(self._objectives)}

    def _weights(self, outcomes: Outcomes) -> list[tuple[Any, Any]]:
        return [own.weights(outcomes, self._settings) for own in self._objectives]
