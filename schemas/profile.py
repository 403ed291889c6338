"""What the logs looked like, day by day, so that a broken export can be told from a usual one."""

from typing import Literal

from pydantic import BaseModel

from nextwatch.schemas.summary import Report


class Measure(BaseModel):
    """A mean for each day, newest first. `users` and `videos` have a single one."""

    kind: Literal["share", "scale"]
    """A share of the rows, or the mean logarithm of a column's values."""
    subject: str
    totals: list[float]
    counts: list[int]


class TableProfile(BaseModel):
    rows: list[int]
    measures: list[Measure]


class Profile(Report):
    file = "profile.json"
    tables: dict[str, TableProfile]
