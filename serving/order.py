"""The final order: how likely a watch is, and how long it would last.

There are two opinions of how likely. The blend's is that of any watch, however it came about. The
ranker's is that of a click on a page, and is a guess for a video that would never have been shown.
Where the logged pages explain every watch, the blend knows both and is the safer. Where they
explain few, it mostly knows what people find without help. So the two are mixed by that share.
"""

import numpy as np

from nextwatch.arrays.columns import Floats, Ints
from nextwatch.features.moments import Moments
from nextwatch.models.ranker.objectives.seconds_if_watched import SecondsIfWatched
from nextwatch.models.ranker.objectives.watch_time import WatchTime
from nextwatch.serving.exported import Outputs

_LENGTH_POWER = 0.75
"""Counted in full, length loses hits and gains no watch time."""


def priorities(
    moments: Ints, logits: Floats, predicted: Outputs, skips: Ints, clicked_share: float
) -> Floats:
    """Higher is earlier. All but the share of the watches that were clicks are [candidates]."""
    expected = predicted[WatchTime.name].astype(np.float64)
    seconds = predicted.get(SecondsIfWatched.name, expected)
    by_blend = (
        np.exp(logits.clip(-200, 200), dtype=np.float64) * seconds**_LENGTH_POWER / (1 + skips)
    )
    # The videos of a page compete for one click, so a longer watch gains more than a likelier one.
    by_ranker = expected * seconds

    def shares(values: Floats) -> Floats:
        return np.asarray(values / np.bincount(moments, values).clip(min=1e-300)[moments])

    return clicked_share * shares(by_blend) + (1 - clicked_share) * shares(by_ranker)


def skips(shown: Moments) -> Ints:
    """How often each video has been shown to its user, unless they have ever watched it."""
    never = shown.timelines.watches_by_video.before(shown.user_and_video, shown.times).count == 0
    return np.where(never, shown.shown.count, 0)
