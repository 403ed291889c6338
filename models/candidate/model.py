"""Candidate generation as classification: which of all videos is watched next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from nextwatch.models.candidate.layers import CandidateLayers
from nextwatch.models.candidate.negative_sampler import NEVER, NegativeSampler, exclude
from nextwatch.models.candidate.pooling import stretches
from nextwatch.models.candidate.popularity_prior import PopularityPrior
from nextwatch.models.candidate.sampled_softmax import sampled_softmax_loss
from nextwatch.models.layers.embeddings import Batch, Embeddings
from nextwatch.models.model import Model
from nextwatch.schemas.features import VIDEO_SPACE, Feature, Kind
from nextwatch.schemas.settings import CandidateTrainerSettings
from nextwatch.schemas.summary import Sizes

OUTPUT_SPACE = "video_output"
"""The softmax's video vectors: the same ids as the history's, in a table of their own."""


@dataclass(frozen=True)
class VideoFacts:
    """What the catalogue knows."""

    descriptors: NDArray[np.int32]
    """[videos + 1, n], what each video shares with others."""
    days_online: NDArray[np.floating[Any]]
    """[videos], at the end of the training window. NaN where unknown."""


class CandidateModel(Model):
    """The logit of a video is the dot product of its vector and the user's.

    Args:
        vocabularies: The number of ids in each space.
        targets: The `label`, `weight` and `age` of every training example.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        vocabularies: Mapping[str, int],
        targets: Mapping[str, NDArray[Any]],
        sizes: Sizes,
        config: CandidateTrainerSettings,
        facts: VideoFacts | None = None,
    ) -> None:
        settings, videos = config.candidate, vocabularies[VIDEO_SPACE]
        labels, ages = targets["label"], targets["age"]
        runs = stretches(settings.pooling, config.examples.history)
        features = [replace(f, stretches=runs) if f.kind is Kind.SEQUENCE else f for f in features]
        self.features = features
        self._mean_weight = float(targets["weight"].mean(dtype=np.float64))
        self._mask_watched = settings.mask_watched and config.serving.rewatch is not True
        self._sampler = NegativeSampler(
            np.bincount(labels, minlength=videos + 1)[1:],
            videos if settings.negatives == "all" else settings.negatives,
        )
        has_times = any(feature.name == "example_age" for feature in features)
        self._prior = (
            PopularityPrior(labels, ages, videos) if settings.popularity and has_times else None
        )

        width, layers = sizes.widths[VIDEO_SPACE], sizes.layers
        self._prior_width = self._prior.width if self._prior else 0
        ends_in_relu = layers and not settings.linear_path and not self._prior
        self._has_bias = settings.linear_path
        user_width = layers[-1] if ends_in_relu else width
        self.layers = CandidateLayers(
            features, layers, None if ends_in_relu else width + self._prior_width, settings
        )
        shapes = {space: (ids, sizes.widths[space]) for space, ids in vocabularies.items()}
        shapes[OUTPUT_SPACE] = (videos, user_width + self._has_bias)
        self.embeddings = Embeddings(shapes, config.seed)
        if facts and facts.descriptors.any():
            self.embeddings.describe(VIDEO_SPACE, facts.descriptors)
            self.embeddings.describe(OUTPUT_SPACE, facts.descriptors)
        self._days_online = _days_online(facts, labels, ages) if facts else None

    @property
    def training_features(self) -> Sequence[Feature]:
        videos = [Feature(name, Kind.ID, OUTPUT_SPACE) for name in ("label", "negatives")]
        return [*self.features, *videos]

    def with_samples(self, batch: Batch, offset: tf.Tensor) -> Batch:
        negatives, log_weights = self._sampler.draw(offset)
        excluded = batch["label"][:, None]
        if self._mask_watched:
            # Serving never offers these, so the model need not learn to push them down.
            # A rewatch is another matter: it is a choice among videos that were all watched.
            rewatch = tf.reduce_any(batch["history"] == excluded, axis=1, keepdims=True)
            excluded = tf.concat([excluded, tf.where(rewatch, 0, batch["history"])], axis=1)
        log_weights = exclude(log_weights, negatives, excluded)
        if self._days_online is not None:
            # Nobody turned down a video that did not exist yet.
            existed = batch["age"][:, None] <= tf.gather(self._days_online, negatives)
            log_weights = tf.where(existed, log_weights, NEVER)
        return {**batch, "negatives": negatives, "log_weights": log_weights}

    def losses(self, batch: Batch, inputs: Batch, *, training: bool) -> tf.Tensor:
        users = self._user_vectors(inputs, training=training)
        labels, negatives = inputs["label"], inputs["negatives"]
        if self._prior:
            users, trust = users[:, : -self._prior_width], users[:, -self._prior_width :]
            users = tf.concat([users, self._prior.at_own_time(trust, batch["age"])], axis=1)
            labels = tf.concat([labels, self._prior.curves(batch["label"])], axis=1)
            negatives = tf.concat([negatives, self._prior.curves(batch["negatives"])], axis=1)
        losses = sampled_softmax_loss(users, labels, negatives, batch["log_weights"])
        return losses * batch["weight"] / self._mean_weight

    def outputs(self, inputs: Batch) -> dict[str, tf.Tensor]:
        return {"user_vector": self._user_vectors(inputs, training=False)}

    def video_vectors(self) -> NDArray[np.float32]:
        """[videos, width], in the order of the vocabulary."""
        vectors = self.embeddings.all_vectors(OUTPUT_SPACE)
        return np.asarray(np.hstack([vectors, self._prior.now]) if self._prior else vectors)[1:]

    def taste_columns(self) -> range:
        """Those of a video's vector that say what it is like, and not how popular it is."""
        return range(int(self._has_bias), self.embeddings.tables[OUTPUT_SPACE].shape[1])

    def _user_vectors(self, inputs: Batch, *, training: bool) -> tf.Tensor:
        users = self.layers(dict(inputs), training=training)
        if self._prior:
            users, trust = tf.split(users, [-1, self._prior_width], axis=1)
            users = tf.concat([users, self._prior.trust(trust)], axis=1)
        # A constant 1 makes the first column of each video's vector its bias.
        return tf.pad(users, [[0, 0], [1, 0]], constant_values=1) if self._has_bias else users


def _days_online(facts: VideoFacts, labels: NDArray[Any], ages: NDArray[Any]) -> tf.Variable | None:
    """By id. Infinite where the upload time is unknown, and None if all are."""
    if np.isnan(facts.days_online).all():
        return None
    days = np.nan_to_num(np.append(0, facts.days_online), nan=np.inf)
    np.maximum.at(days, labels, ages)  # An earlier watch proves an upload time wrong.
    return tf.Variable(days, dtype=tf.float32, trainable=False)
