"""Erases users from an output: from its bundles, its runs and its artifacts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.errors import InputError
from nextwatch.logs.forgotten import LEFT_OUT, Forgotten
from nextwatch.runs.report import write_report
from nextwatch.runs.summarising import example_links
from nextwatch.schemas.stages import STAGES
from nextwatch.schemas.summary import RunRecord, RunSummary
from nextwatch.storage.files import (
    children,
    is_file,
    read_text,
    remove_file,
    remove_tree,
    replace_text,
)
from nextwatch.storage.inventory import remove_artifact
from nextwatch.storage.locks import run_lock
from nextwatch.storage.privacy import as_closed_as
from nextwatch.updates.erasure import erase_from_bundles, without_samples

_QUOTES_DATA = r"Error|The first is in|such as"
"""The lines of a log that can quote the user's files. In others, the id 1 would be some count."""
_CURVES = "model_run"
"""The one kind of artifact that is kept: the losses that TensorBoard shows."""


@dataclass
class Erased:
    found: set[str]
    """The users whom some bundle knew."""
    bundles: int = 0
    reports: int = 0
    artifacts: int = 0
    untouched: list[Path] = field(default_factory=list)
    """Among the bundles, the folders that are damaged or are someone's copies."""


def forget(output: Output, ids: pa.Array) -> Erased:
    """The list comes first, so that doing this again finishes what a kill cut short."""
    if not children(output.folder):
        raise InputError(f"{output.folder}: no run has used this output")
    erased = Erased(set())
    with as_closed_as(output.runs), run_lock(output.folder):
        forgotten = Forgotten.read(output.forgotten).with_ids(ids)
        _erase(output, forgotten, erased)
        if children(output.trial.folder):
            with run_lock(output.trial.folder):
                _erase(output.trial, forgotten, erased)
    return erased


def _erase(output: Output, forgotten: Forgotten, erased: Erased) -> None:
    forgotten.write(output.forgotten)
    found, bundles = erase_from_bundles(output, forgotten)
    erased.found |= found
    erased.bundles += bundles
    erased.untouched += Registry(output).strangers()
    for folder in children(output.runs):
        erased.reports += _erase_from_summary(folder, output, forgotten)
        _erase_from_errors(folder, forgotten)
    for folder in [*children(output.runs), output.ablations]:
        for log in (own for own in children(folder) if own.suffix == ".log"):
            _erase_from_log(log, forgotten)
    for link in filter(output.is_ours, example_links(output, has_ranker=True)):
        remove_file(link)
    for artifact in _artifacts(output):
        remove_tree(artifact)  # Also what its inventory lacks, or a damaged one cannot list.
        remove_artifact(artifact)
        erased.artifacts += 1


def _erase_from_summary(folder: Path, output: Output, forgotten: Forgotten) -> bool:
    if not is_file(folder / RunSummary.file):
        return False
    run = (before := RunSummary.read(folder)).model_copy(deep=True)
    run.evaluation = run.evaluation and without_samples(run.evaluation, forgotten)
    for table in run.logs.tables.values():
        table.first_rejected = _unless_named(table.first_rejected, forgotten)
        users = pa.array(table.heavy_users, pa.string())
        for user in users.filter(forgotten.holds(users)).to_pylist():
            table.filtered += table.heavy_users.pop(user)
    if run == before:
        return False
    run.folder = folder
    write_report(run, output)
    run.write(folder)
    return True


def _erase_from_errors(folder: Path, forgotten: Forgotten) -> None:
    record = RunRecord.read(folder) if is_file(folder / RunRecord.file) else None
    if record and LEFT_OUT in (
        _unless_named(own, forgotten) for own in (record.error, record.refusal)
    ):
        record.error, record.refusal = record.error and LEFT_OUT, record.refusal and LEFT_OUT
        record.write(folder)


def _erase_from_log(log: Path, forgotten: Forgotten) -> None:
    lines = pa.array(read_text(log).split("\n"))
    may_name_one = pc.match_substring_regex(lines, _QUOTES_DATA)
    if not (left := pc.if_else(may_name_one, forgotten.left_out_of(lines), lines)).equals(lines):
        replace_text(log, "\n".join(left.to_pylist()))


def _unless_named(text: str | None, forgotten: Forgotten) -> str | None:
    return text and forgotten.left_out_of(pa.array([text]))[0].as_py()


def _artifacts(output: Output) -> Iterator[Path]:
    """They are a cache, and nearly all of them are made from every user."""
    for home in children(output.artifacts):
        if home.name in STAGES:
            for kind in (own for own in children(home) if own.name != _CURVES):
                yield from (own for own in children(kind) if own.name.isdigit())
