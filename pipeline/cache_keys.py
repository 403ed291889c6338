"""What TFX's cache key leaves out: the files behind a path, the live bundle, and the code."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nextwatch.bundles.output import Output
from nextwatch.components.resolve import resolve
from nextwatch.logs.forgotten import Forgotten
from nextwatch.schemas.inputs import Inputs
from nextwatch.schemas.summary import StageRun
from nextwatch.serving.sources import counted_sources

_LIBRARIES = (
    *("apache-beam", "duckdb", "keras", "numpy", "pyarrow", "scann"),
    *("tensorflow", "tensorflow-transform", "tfx", "tfx-bsl"),
)
_IMPORT = re.compile(r"^ *from (nextwatch[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_key(stage: Any, inputs: Inputs, run_id: str, done: Mapping[str, StageRun]) -> str:
    """`stage` is a TFX component, and `done` has the stages before it."""
    parts: list[object] = [_library_versions(), *(_source(m) for m in modules_of(stage))]
    if "nextwatch.serving.sources" in modules_of(stage):
        sources = counted_sources(inputs.config.serving.sources)
        parts += [Path(inspect.getfile(own)).read_bytes() for own in sources]
    if stage.id == "Ingest":
        parts += [
            inputs.files,
            sorted(Forgotten.read(Output(inputs.config.output).forgotten).lines),
        ]
    if stage.id in ("LiveBundle", "BaseBundle"):
        window = done["Split"].output if stage.inputs else None
        parts.append(resolve(Output(inputs.config.output), window).model_dump_json())
    if stage.id == "Publish":
        parts.append(run_id)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def modules_of(stage: Any) -> list[str]:
    """Those of ours that the stage imports, directly or not."""
    trainer = stage.exec_properties.get("run_fn", "").rpartition(".")[0]
    waiting, found = [trainer or stage.executor_spec.executor_class.__module__], set[str]()
    while waiting:
        if (module := waiting.pop()) not in found and _source(module) is not None:
            found.add(module)
            for parent, names in _IMPORT.findall(_source(module) or ""):
                waiting += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return sorted(found)


@cache
def _source(module: str) -> str | None:
    if not module.startswith("nextwatch."):
        return None
    _, top, *inner = module.split(".")
    found = find_spec(f"nextwatch.{top}")
    if not found or not found.origin:
        return None
    home = Path(found.origin)
    path = Path(home.parent if found.submodule_search_locations else home.with_suffix(""), *inner)
    files = (path / "__init__.py", path.with_suffix(".py"))
    return next((file.read_text(encoding="utf-8") for file in files if file.is_file()), None)


@cache
def _library_versions() -> list[str]:
    return [metadata.version(library) for library in _LIBRARIES]
