"""Candidates that a caller brings, to be ranked with ours."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from nextwatch.errors import InputError
from nextwatch.schemas.text import utf8
from nextwatch.serving.arguments import Id, as_id

Candidate = Id | Mapping[str, Any]
"""A video, or its `video` with the `source` that chose it and that source's `score`."""
UNNAMED_SOURCE = "external"
_SCHEMA = pa.schema({"video": pa.string(), "candidate_score": pa.float32(), "source": pa.string()})
_LARGEST_SCORE = 1e38


def other_candidates(given: Sequence[Candidate]) -> pa.Table:
    """The first mention of each video."""
    firsts: dict[str, dict[str, Any]] = {}
    for row in map(_row, given):
        firsts.setdefault(row["video"], row)
    return pa.Table.from_pylist(list(firsts.values()), _SCHEMA)


def _row(candidate: Candidate) -> dict[str, Any]:
    fields: Mapping[str, Any] = (
        candidate if isinstance(candidate, Mapping) else {"video": candidate}
    )
    video, score = fields.get("video"), fields.get("score")
    if video in (None, "") or set(fields) - {"video", "source", "score"}:
        raise InputError(f"candidates: expected a video, a source and a score, got {candidate!r}")
    try:
        if score is not None and not abs(score := float(score)) < _LARGEST_SCORE:
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"candidates: expected a finite score, got {score!r}") from None
    source = utf8(str(fields.get("source") or UNNAMED_SOURCE), "candidates")
    video = as_id(video, "candidates")
    return {"video": video, "candidate_score": score, "source": source}
