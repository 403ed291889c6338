"""What an update reports."""

from datetime import datetime

from pydantic import BaseModel

from nextwatch.schemas.summary import Report


class TableUpdate(BaseModel):
    files: int
    """Those that were read."""
    rows: int
    """Those that were taken from them, known ones included."""
    later: int
    """In any file, those that wait for a later end."""
    rejected: int
    gone: int
    """Files whose events were taken out."""


class UpdateSummary(Report):
    file = "update.json"
    version: str = ""
    """Of the bundle that is now live."""
    as_of: datetime | None = None
    published: bool = False
    """False if there was nothing new."""
    tables: dict[str, TableUpdate] = {}
    users: int | None = None
    """How many `users` has, if it was read."""
    new_videos: int = 0
    removed_videos: int = 0
    problems: list[str] = []
    """Why some files could not be used. They are tried again by the next update."""
    refusals: list[str] = []
    """The same for events that look broken."""
