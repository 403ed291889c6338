"""Ranking as weighted logistic regression: how long an impression will be watched."""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from nextwatch.models.embeddings import Batch, Embeddings
from nextwatch.models.model import Model
from nextwatch.models.ranking_network import RankingNetwork
from nextwatch.models.watch_time_loss import impression_weights, watch_time_loss
from nextwatch.schemas.features import Feature
from nextwatch.schemas.settings import RankerTrainerSettings
from nextwatch.schemas.summary import Sizes

_LARGEST_LOGIT = 20.0
"""Years of watch time. It keeps exp() finite, whatever a request holds."""


class RankingModel(Model):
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
        self._weighting = config.ranker.weighting
        clicked, seconds = (np.asarray(targets[n], np.float32) for n in ("clicked", "watch_time"))
        self._usual_seconds = float(np.nanmean(seconds[clicked > 0]))
        seconds = np.nan_to_num(seconds, nan=self._usual_seconds)
        positive, negative = impression_weights(clicked, seconds, self._weighting)
        base_logit = float(np.log(np.sum(positive) / max(np.sum(negative), 1)))
        self.network = RankingNetwork(features, sizes.layers, base_logit, config.ranker)
        shapes = {space: (ids, sizes.widths[space]) for space, ids in vocabularies.items()}
        self.embeddings = Embeddings(shapes, config.seed)

    def losses(self, batch: Batch, inputs: Batch, *, training: bool) -> tf.Tensor:
        logits = self.network(dict(inputs), training=training)
        return watch_time_loss(logits, *self._weights(batch))

    def outputs(self, inputs: Batch) -> dict[str, tf.Tensor]:
        return {"watch_time": tf.exp(tf.minimum(self.network(dict(inputs)), _LARGEST_LOGIT))}

    def _weights(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """A click of unknown length is taken to be of the usual one."""
        seconds = batch["watch_time"]
        seconds = tf.where(tf.math.is_nan(seconds), self._usual_seconds, seconds)
        return impression_weights(batch["clicked"], seconds, self._weighting)
