"""The base of every part of the config."""

from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from nextwatch.schemas.time import parse_duration


def _checked_duration(text: str) -> str:
    parse_duration(text)
    return text


Duration = Annotated[str, AfterValidator(_checked_duration)]


def as_list(value: Any) -> Any:
    """Lets a single value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


class Section(BaseModel):
    """Immutable, and refuses an unknown key with the nearest known one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = list(cls.model_fields)
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                nearest = get_close_matches(str(key), known, n=1)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"known: {', '.join(known)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return given
