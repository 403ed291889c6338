"""What a run reads, as it was when the run began."""

from pydantic import BaseModel

from nextwatch.schemas.config import Config


class InputFile(BaseModel):
    table: str
    path: str
    checksum: str


class Inputs(BaseModel):
    config: Config
    """Without the tables that are of no use."""
    files: list[InputFile] = []
    empty_tables: list[str] = []
    signals_off: dict[str, str] = {}
    """What the run has to do without, and why."""
    umask: int = 0
    """The permissions that the output goes without, because the logs do."""
