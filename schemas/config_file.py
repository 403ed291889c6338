"""Reads a config file, and explains what is wrong with it."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from nextwatch.errors import InputError
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import candidate_examples, ranker_examples
from nextwatch.storage.files import is_remote


def load_config(file: Path, overrides: Sequence[str] = ()) -> Config:
    """`overrides` are such as "examples.history=20". Relative paths start at the file."""
    settings = read_settings(file)
    for override in overrides:
        _override(settings, override)
    return checked_config(settings, file.absolute().parent, str(file))


def read_settings(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            settings = yaml.safe_load(stream)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML: {error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{file}: expected settings, such as 'watches:'")
    return settings


def checked_config(settings: dict[str, Any], folder: Path, origin: str) -> Config:
    """Relative paths start at `folder`, and messages with `origin`."""
    try:
        config = Config.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        raise InputError("\n".join(f"{origin}: {line}" for line in _explain(error))) from None
    _check_ignored_features(origin, config)
    output = config.output if is_remote(config.output) else (folder / config.output).resolve()
    if set(str(output)) & set("*?["):
        raise InputError(f"{origin}: output: TFX would take {output} for a glob; avoid *, ? and [")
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


def _check_ignored_features(origin: str, config: Config) -> None:
    specs = {"candidate": candidate_examples(config), "ranker": ranker_examples(config)}
    for network, spec in specs.items():
        known = [feature.name for feature in spec.features]
        for name in getattr(config, network).without:
            if name not in known:
                hint = ", ".join(get_close_matches(name, known) or known)
                raise InputError(f"{origin}: {network}.without: no feature {name!r}; try {hint}")
