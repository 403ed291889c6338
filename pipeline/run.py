"""One run, from a config to its summary and report: at once, or a stage at a time."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.errors import InputError, RefusedError
from nextwatch.logs.preflight import preflight
from nextwatch.pipeline.session import Session, checked_as_of, new_id, open_session
from nextwatch.runs.summarising import example_links, link_artifacts, summarise
from nextwatch.schemas.config import Config
from nextwatch.schemas.stages import REPORT
from nextwatch.schemas.summary import RunRecord, RunSummary, Verdict
from nextwatch.storage.files import storage_errors

Until = Literal["examples", "publish"]


def run_pipeline(config: Config, as_of: str = "", until: Until = "publish") -> RunSummary:
    """Stops at the gate if that refuses the model, which the summary's verdict then says."""
    record = new_run(config, as_of)
    with open_session(record.inputs, _folder(record) / "run.log", record.as_of) as session:
        _advance(session, record, until)
        return _report(session, record)


def new_run(config: Config, as_of: str) -> RunRecord:
    started, as_of = datetime.now(UTC), checked_as_of(as_of)
    inputs, output = preflight(config, as_of), Output(config.output)
    # What would stop the run at its very end.
    for link in (output.current, *example_links(output, inputs.config.has_ranker)):
        output.require_free(link)
    with storage_errors(output.folder):
        Registry(output).state()
    return RunRecord(id=new_id(), started=started, as_of=as_of, inputs=inputs)


def earlier_run(config: Config, run_id: str) -> RunRecord:
    try:
        record = RunRecord.read(Output(config.output).runs / run_id)
    except FileNotFoundError:
        raise InputError(f"{Output(config.output).runs}: there is no run {run_id!r}") from None
    if record.inputs.config.output != config.output:
        began = record.inputs.config.output
        raise InputError(
            f"the run {run_id} began in {began}, and cannot go on here; start a new one"
        )
    return record


def run_stage(record: RunRecord, stage: str) -> RunSummary | None:
    """Does nothing for a stage that is done, or that these logs do not need."""
    with open_session(record.inputs, _folder(record) / f"{stage}.log", record.as_of) as session:
        if stage != REPORT:
            _advance(session, record, "publish", stage)
        elif not record.refusal and "Publish" not in [done.name for done in record.stages]:
            raise InputError(f"{stage} cannot run before Publish")
        elif record.stages[-1].name in ("Gate", "Publish"):
            return _report(session, record)
    return None


def _advance(session: Session, record: RunRecord, until: Until, only: str = "") -> None:
    if _refusals(record):
        return
    record.error = record.refusal = None
    record.write(_folder(record))
    try:
        for stage in session.stages(record.inputs, until, record.id, record.stages, only):
            record.stages.append(stage)
            record.refusal = _refusals(record)
            record.write(_folder(record))
            if record.refusal:
                return
    except Exception as error:
        if isinstance(error, RefusedError):
            record.refusal = str(error)
        else:
            record.error = str(error) or repr(error)
        with suppress(OSError):  # A full disk must not hide what it caused.
            record.write(_folder(record))
        raise


def _refusals(record: RunRecord) -> str | None:
    gates = [stage.output for stage in record.stages if stage.name == "Gate"]
    if not gates or not (reasons := Verdict.read(gates[0]).refusals):
        return None
    return f"{'; '.join(reasons)}. To publish it all the same, set gate.enabled to false"


def _report(session: Session, record: RunRecord) -> RunSummary:
    # Imported late: they load TensorFlow and ML Metadata.
    from nextwatch.runs.pruning import prune
    from nextwatch.runs.report import write_report

    summary = summarise(_folder(record), record)
    link_artifacts(session.output, summary)
    summary.write(summary.folder)
    write_report(summary, session.output)
    if (keep := record.inputs.config.keep) != "all":
        prune(session.output, keep, session.confirm_lock)
    return summary


def _folder(record: RunRecord) -> Path:
    return Output(record.inputs.config.output).runs / record.id
