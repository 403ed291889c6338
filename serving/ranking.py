"""The second stage: each candidate's expected watch time, or what `ranker.weighting` asks for."""

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, Ints, ints
from nextwatch.features.moments import Moments
from nextwatch.features.signals import compute
from nextwatch.schemas.features import REQUEST_ROW, ranker_examples
from nextwatch.schemas.settings import RankerFeatures
from nextwatch.serving.exported import ExportedNetwork


def ranker_inputs(requests: Moments, shown: Moments, request_rows: Ints) -> dict[str, pa.Array]:
    """What belongs to a request is computed once, and the rest for each of its videos."""
    features = ranker_examples(requests.timelines.config.require(RankerFeatures)).features
    return {
        **compute((feature for feature in features if not feature.per_video), requests),
        **compute((feature for feature in features if feature.per_video), shown),
        REQUEST_ROW: pa.array(request_rows),
    }


def expected_watch_time(ranker: ExportedNetwork, shown: Moments) -> Floats:
    """For logged impressions, each of which is a request of its own."""
    return ranker(ranker_inputs(shown, shown, np.arange(len(shown))))["watch_time"]


def as_impressions(at: Moments, candidates: pa.Table) -> Moments:
    """Each candidate as it would be logged if it were shown."""
    shown = at.take(ints(candidates["moment"]))
    shown = shown.with_columns(video=candidates["video"], source=candidates["source"])
    # A score means something only beside the source that gave it.
    impressions = at.timelines.config.impressions
    has_source = impressions and impressions.source
    return shown.with_columns(score=candidates["candidate_score"]) if has_source else shown
