"""Fills the templates."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextwatch.bundles.output import Output
from nextwatch.evaluation.lists import LEAD_METRIC, SECONDS, SLICED_METRIC
from nextwatch.evaluation.ranking import CANDIDATE_SCORE, RANKER
from nextwatch.runs import closing_summary
from nextwatch.runs.report import numbers, standing
from nextwatch.runs.report.charts import Axis, Plot
from nextwatch.runs.report.distributions import Sample
from nextwatch.runs.report.earlier_runs import earlier_runs, trend
from nextwatch.schemas.scores import SCORE_UNITS
from nextwatch.schemas.summary import MODEL, Evaluation, RunSummary
from nextwatch.schemas.time import format_duration, to_datetime
from nextwatch.storage.files import children


def write_report(run: RunSummary, output: Output) -> Path:
    runs = [*earlier_runs(run, output), run]
    template = _templates().get_template("report.html")
    page = template.render(
        run=run,
        evaluation=run.evaluation or Evaluation(retrieval=None),
        samples={
            network: Sample.read(run.output_of(f"{network.title()}Examples"))
            for network, examples in run.examples.items()
            if examples.records.get("sample")
            and children(run.output_of(f"{network.title()}Examples"))
        },
        runs=runs,
        trend=trend(runs),
    )
    file = closing_summary.report_file(run)
    file.write_text(page, encoding="utf-8")
    return file


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("nextwatch.runs.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        metric=numbers.metric,
        number=numbers.number,
        percent=numbers.percent,
        datetime=to_datetime,
        duration=format_duration,
    )
    templates.globals.update(
        zip=zip,
        Axis=Axis,
        Plot=Plot,
        closing_summary=closing_summary,
        standing=standing,
        MODEL=MODEL,
        SCORE_UNITS=SCORE_UNITS,
        RANKER=RANKER,
        CANDIDATE_SCORE=CANDIDATE_SCORE,
        LEAD_METRIC=LEAD_METRIC,
        SECONDS=SECONDS,
        SLICED_METRIC=SLICED_METRIC,
    )
    return templates
