"""Reads a config file, and explains what is wrong with it."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from nextwatch.schemas.config import Config
from nextwatch.schemas.errors import InputError
from nextwatch.schemas.features import example_spec
from nextwatch.schemas.storage import is_remote


def load_config(file: Path, overrides: Sequence[str] = ()) -> Config:
    """`overrides` are such as "examples.history=20". Relative paths start at the file."""
    folder = file.absolute().parent
    try:
        with file.open("rb") as stream:
            settings = yaml.safe_load(stream)
        if not isinstance(settings, dict):
            raise InputError(f"{file}: expected settings, such as 'watches:'")
        for override in overrides:
            _override(settings, override)
        config = Config.model_validate(settings, context={"folder": folder})
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML: {error}") from None
    except ValidationError as error:
        raise InputError("\n".join(f"{file}: {line}" for line in _explain(error))) from None
    _check_ignored_features(file, config)
    output = config.output if is_remote(config.output) else (folder / config.output).resolve()
    if set(str(output)) & set("*?["):
        raise InputError(f"{file}: output: TFX would take {output} for a glob; avoid *, ? and [")
    return config.model_copy(update={"output": output})


def _override(settings: dict[str, Any], override: str) -> None:
    path, equals, value = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: expected KEY=VALUE, such as examples.history=20")
    *sections, key = path.strip().split(".")
    for section in sections:
        # A copy, because YAML anchors let two sections be one object.
        settings[section] = dict(held) if isinstance(held := settings.get(section), dict) else {}
        settings = settings[section]
    try:
        settings[key] = yaml.safe_load(value)
    except yaml.YAMLError:
        # Such as "*.parquet" or "%d/%m/%Y", which YAML would want in quotes.
        settings[key] = value


def _explain(error: ValidationError) -> list[str]:
    problems: dict[str, list[str]] = {}
    for problem in error.errors():
        # Settings are two levels deep. Below that, pydantic names the branches of a union.
        key = ".".join(str(part) for part in problem["loc"][:2])
        message = problem["msg"].removeprefix("Value error, ")
        problems.setdefault(key, []).append(message[0].lower() + message[1:])
    return [
        ": ".join(filter(None, [key, ", or ".join(messages)])) for key, messages in problems.items()
    ]


def _check_ignored_features(file: Path, config: Config) -> None:
    for stage in ("candidate", "ranker"):
        known = [feature.name for feature in example_spec(stage, config).features]
        for name in getattr(config, stage).without:
            if name not in known:
                hint = ", ".join(get_close_matches(name, known) or known)
                raise InputError(f"{file}: {stage}.without: no feature {name!r}; try {hint}")
