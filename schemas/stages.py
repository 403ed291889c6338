"""The names of the stages, in order. A run without a ranker or a blend leaves some out."""

_EXAMPLES = ("Examples", "Statistics", "Validator", "Transform")

REPORT = "Report"
"""Writes the summary and the report, and prunes. Alone among the stages, it is not TFX's."""
STAGES = (
    *("Ingest", "Split", "LiveBundle", "Validate"),
    *(f"Candidate{step}" for step in _EXAMPLES),
    "VideoStats",
    *(f"Ranker{step}" for step in _EXAMPLES),
    *("BaseBundle", "CandidateTrainer", "RankerTrainer", "Sources", "Blend", "Evaluate", "Gate"),
    *("RefreshExamples", "RefreshTransform", "RefreshTrainer", "Index", "RefreshSources"),
    *("Publish", REPORT),
)
