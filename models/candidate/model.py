"""Candidate generation as classification: which of all videos is watched next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

from nextwatch.arrays.columns import Arrays
from nextwatch.models.candidate.layers import CandidateLayers
from nextwatch.models.candidate.negative_sampler import NegativeSampler
from nextwatch.models.candidate.pooling import stretches
from nextwatch.models.candidate.popularity_prior import PopularityPrior
from nextwatch.models.candidate.sampled_softmax import sampled_softmax_loss
from nextwatch.models.embeddings.embeddings import Embeddings
from nextwatch.models.layers.inputs import Tensor, Tensors, cut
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
            _days_online(facts, labels, ages) if facts else None,
        )
        has_times = any(feature.name == "example_age" for feature in features)
        self._prior = (
            PopularityPrior(labels, ages, videos) if settings.popularity and has_times else None
        )

        width, layers = sizes.widths[VIDEO_SPACE], sizes.layers
        prior_width = self._prior.width if self._prior else 0
        ends_in_relu = layers and not settings.linear_path and not self._prior
        self._has_bias = settings.linear_path
        user_width = layers[-1] if ends_in_relu else width
        self.layers = CandidateLayers(
            features, layers, None if ends_in_relu else width + prior_width, settings
        )
        shapes = {space: (ids, sizes.widths[space]) for space, ids in vocabularies.items()}
        shapes[OUTPUT_SPACE] = (videos, user_width + self._has_bias)
        self.embeddings = Embeddings(shapes, config.seed)
        if facts and facts.descriptors.any():
            self.embeddings.describe(VIDEO_SPACE, facts.descriptors)
            self.embeddings.describe(OUTPUT_SPACE, facts.descriptors)

    @property
    def training_features(self) -> Sequence[Feature]:
        videos = [Feature(name, Kind.ID, OUTPUT_SPACE) for name in ("label", "drawn")]
        return [*self.features, *videos]

    def samples(self, batch: Arrays, offset: float, precision: str) -> Arrays:
        drawn, excluded = self._sampler.draw(offset), batch["label"][:, None]
        if self._mask_watched:
            # Serving never offers these, so the model need not learn to push them down.
            # A rewatch is another matter: it is a choice among videos that were all watched.
            is_new = (batch["history"] != excluded).all(axis=1, keepdims=True)
            excluded = np.hstack([excluded, batch["history"] * is_new])
        log_weights = self._sampler.log_weights(drawn, excluded, batch["age"], precision)
        samples = {"drawn": drawn, "log_weights": log_weights}
        if self._prior:
            samples["period"] = self._prior.periods(batch["age"])
            samples["label_curves"] = self._prior.curves(batch["label"])
            samples["drawn_curves"] = self._prior.curves(drawn)
        return samples

    def losses(self, inputs: Tensors, precision: str) -> Tensor:
        users = self._user_vectors(inputs, precision)
        labels, drawn = inputs["label"], inputs["drawn"]
        if self._prior:
            users[-1] = self._prior.at_own_time(users[-1], inputs["period"])
            labels = ops.concatenate([labels, inputs["label_curves"]], axis=1)
            drawn = ops.concatenate([drawn, inputs["drawn_curves"]], axis=1)
        joined = ops.concatenate(users, axis=1)
        losses = sampled_softmax_loss(joined, labels, drawn, inputs["log_weights"])
        return losses * inputs["weight"] / self._mean_weight

    def outputs(self, inputs: Tensors) -> dict[str, Tensor]:
        return {"user_vector": ops.concatenate(self._user_vectors(inputs, "float32"), axis=1)}

    def video_vectors(self) -> NDArray[np.float32]:
        """[videos, width], in the order of the vocabulary."""
        vectors = self.embeddings.tables[OUTPUT_SPACE].vectors()
        return np.asarray(np.hstack([vectors, self._prior.now]) if self._prior else vectors)[1:]

    def unwatched_popularity(self) -> NDArray[np.float32]:
        """The columns after the taste, for a video without a watch."""
        return self._prior.now[0] if self._prior else np.empty(0, np.float32)

    def taste_columns(self) -> range:
        """Those of a video's vector that say what it is like, and not how popular it is."""
        return range(int(self._has_bias), self.embeddings.tables[OUTPUT_SPACE].width)

    def _user_vectors(self, inputs: Tensors, precision: str) -> list[Tensor]:
        """In parts, of which the last is the trust in the prior, if there is one."""
        users = self.layers(dict(inputs), precision=precision)
        parts = [users]
        if self._prior:
            taste, trust = cut(users, [users.shape[1] - self._prior.width, self._prior.width], 1)
            parts = [taste, self._prior.trust(trust)]
        # A constant 1 makes the first column of each video's vector its bias.
        return [ops.ones_like(users[:, :1]), *parts] if self._has_bias else parts


def _days_online(facts: VideoFacts, labels: NDArray[Any], ages: NDArray[Any]) -> NDArray[Any]:
    """By id. Infinite where the upload time is unknown."""
    days = np.nan_to_num(np.append(np.nan, facts.days_online), nan=np.inf).astype(np.float32)
    np.maximum.at(days, labels, ages)  # An earlier watch proves an upload time wrong.
    return np.asarray(days)
