"""Videos that are like one video, by every source that can tell."""

import numpy as np
import pyarrow as pa

from nextwatch.errors import InputError
from nextwatch.serving.nomination import Nominations
from nextwatch.serving.sources.tables import highest

SOURCE = "nextwatch-similar"


def similar(nominations: Nominations, video: str, k: int) -> pa.Table:
    """A list by the mean of the sources' similarities, for a moment that knows nothing."""
    corpus, sources = nominations.corpus, nominations.sources
    row = int(corpus.rows(pa.array([video]))[0])
    told = [own for s in sources if row >= 0 and (own := s.similarity(row)) is not None]
    if not told:
        raise InputError(f"video: the bundle has no vector for {video!r}, and no watch of it")
    scores = np.asarray(np.mean(told, axis=0), np.float32)
    scores[row] = -np.inf
    (rows,) = nominations.eligible(lambda _, depth, among: highest(scores, depth, among)[None], k)
    return pa.table(
        {
            "rank": np.arange(len(rows)) + 1,
            "video": corpus.videos.take(rows),
            "score": scores[rows],
            "candidate_score": scores[rows],
            "source": pa.repeat(SOURCE, len(rows)),
            "because": pa.repeat(video, len(rows)),
        }
    )
