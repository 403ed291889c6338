"""What the terminal shows at the end of a run. The report states its facts in the same words."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from nextwatch.bundles.output import Output
from nextwatch.logs.ingestion import REJECTED_FOLDER
from nextwatch.schemas.summary import (
    FEWEST_USERS,
    MODEL,
    UNRANKED,
    BlendSummary,
    Freshness,
    RankingQuality,
    RetrievalQuality,
    RunSummary,
    TableSummary,
    Window,
)
from nextwatch.schemas.time import format_duration, to_datetime

_HEAVY_USERS_NAMED = 3
_SHOWN_METRICS = {"HR@10": ".3f", "HR@50": ".3f", "NDCG@10": ".3f", "seconds@10": ",.1f"}


def closing_summary(run: RunSummary, output: Output) -> RenderableType:
    parts: list[RenderableType] = [Text(_if_not_live(run), "bold"), fact_table(input_facts(run))]
    if run.evaluation and run.evaluation.retrieval:
        parts += ["", _served(run.evaluation.retrieval)]
        parts += [Text(note, "dim")] if (note := lists_note(run)) else []
    if run.evaluation and run.evaluation.ranking:
        parts += ["", _ranking(run.evaluation.ranking)]
    return Group(*parts, "", fact_table(_results(run, output)))


def _if_not_live(run: RunSummary) -> str:
    if run.refusal:
        return "Not live: the gate refused the model.\n"
    if not run.not_live or not run.bundle:
        return ""
    return f"Not live: {run.not_live}.\nTo use it all the same: rollback --to {run.bundle.name}\n"


def lists_note(run: RunSummary) -> str | None:
    """What keeps the served lists' figures from meaning what they seem to."""
    if not (quality := run.evaluation and run.evaluation.retrieval):
        return None
    if quality.users < FEWEST_USERS:
        return "That is too few users to tell lists apart, so the gate does not judge by them."
    if UNRANKED not in quality.leads or not run.blend or run.blend.logs_judge_pages:
        return None
    return (
        f"Only {run.blend.clicked_share:.0%} of the watches were clicks on a page. The ranker aims "
        "at what a page adds, so these figures understate it."
    )


def report_file(run: RunSummary) -> Path:
    return run.folder / "report.html"


def input_facts(run: RunSummary) -> Iterator[tuple[str, str]]:
    for name, table in run.logs.tables.items():
        before, strays = (own.get(name, 0) for own in (run.window.rows_before, run.window.strays))
        used = {"rows": table.rows - before - strays, "outside": table.outside + before}
        yield name.title(), rows_read(table.model_copy(update=used), strays)
    if any(table.rejected for table in run.logs.tables.values()):
        yield "Rejected rows", str(run.output_of("Ingest") / REJECTED_FOLDER)
    yield from signals_off(run.signals_off)
    yield "Hold-out", holdout(run.window)
    counts = [f"{own.records['train']:,} {name}" for name, own in run.examples.items()]
    yield "Examples", ", ".join(counts)


def signals_off(reasons: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for reason in dict.fromkeys(reasons.values()):
        names = [name for name, own in reasons.items() if own == reason]
        yield "Signals off", f"{', '.join(names)} ({reason})"


def holdout(window: Window) -> str:
    held = (
        "each user's last watch"
        if window.cutoff is None
        else f"the last {format_duration(window.as_of - window.cutoff)}"
    )
    return f"{held} before {to_datetime(window.as_of):%Y-%m-%d %H:%M:%S} UTC"


def rows_read(table: TableSummary, strays: int = 0) -> str:
    left_out = {
        "duplicates": table.duplicates,
        "filtered out": table.filtered,
        "of users outside the sample": table.unsampled,
        "outside the window": table.outside,
        "strays, dated beyond the end of the others": strays,
        "replaced by later rows": table.superseded,
        "conflicts with another row for their id, in no known order": table.conflicts,
    }
    left_out |= {f"rejected ({reason})": count for reason, count in table.reasons.items()}
    for user, count in islice(table.heavy_users.items(), _HEAVY_USERS_NAMED):
        left_out[f"past max_user_events for the user {user!r}"] = count
    left_out["past it for others"] = sum([*table.heavy_users.values()][_HEAVY_USERS_NAMED:])
    notes = [f"{count:,} {why}" for why, count in left_out.items() if count]
    return "; ".join([f"{table.rows:,} rows", *notes])


def model_facts(run: RunSummary) -> Iterator[tuple[str, str]]:
    if run.evaluation and not run.evaluation.retrieval:
        yield "Evaluation", "none: nobody watched anything in the hold-out"
    if run.training and "ranker" not in run.training:
        yield "Ranker", "none: it needs impressions with watch times"
    if run.evaluation and "ranker" in run.training and not run.evaluation.ranking:
        yield "Ranker", "not evaluated: no page of the hold-out has both a click and a skip"
    if run.verdict and run.verdict.ranker_dropped:
        yield "Ranker", f"not used: {run.verdict.ranker_dropped}"
    for name in ("candidate", "ranker"):
        if own := run.training.get(name):
            yield (
                "Trained" if name == "candidate" else "",
                f"{name} on {own.device}, {own.origin.start}",
            )
            if unknown := run.examples[name].records["train"] - own.examples:
                yield "", f"without {unknown:,} examples whose label is past {name}.vocabulary"
    if run.blend:
        yield "Blend", _blend(run.blend)
    if run.evaluation and run.evaluation.freshness:
        yield "Updates", _updates(run.evaluation.freshness)
    if run.index:
        recall = f"{run.index.recall:.1%} of the exact top {run.index.depth} found"
        yield "Index", f"{run.index.videos:,} videos; {recall}"


def _updates(freshness: Freshness) -> str:
    fresh, stale = (own.metrics["HR@10"].value for own in freshness.quality.recommenders.values())
    every, verb = (
        format_duration(freshness.interval),
        "gives" if freshness.is_served else "would give",
    )
    return (
        f"one every {every} {verb} the blend an HR@10 of {fresh:.3f}, against {stale:.3f} with none"
    )


def _blend(blend: BlendSummary) -> str:
    if not blend.learned:
        return f"fixed weights, since the hold-out has only {blend.lists} watches to learn from"
    shares = sorted(blend.influences.items(), key=lambda own: -own[1])
    named = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.005)
    return f"learned from {blend.lists:,} watches: {named}"


def _results(run: RunSummary, output: Output) -> Iterator[tuple[str, str]]:
    yield from model_facts(run)
    yield "TFRecords", str(output.examples("candidate").parent)
    yield "Log", str(run.folder)
    yield "Report", str(report_file(run))
    if run.live:
        yield "Published", f"{output.current} in {run.seconds:.0f} s"
    elif run.bundle:
        yield "Bundle", f"{run.bundle}; not made live, since {run.not_live}"


def fact_table(facts: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True, min_width=12)
    table.add_column(overflow="fold")
    for name, text in facts:
        table.add_row(name, Text(text))
    return table


def _served(quality: RetrievalQuality) -> Table:
    who = "newcomers" if quality.only_newcomers else "users"
    formats = {
        m: own for m, own in _SHOWN_METRICS.items() if m in quality.recommenders[MODEL].metrics
    }
    table = _comparison(f"Served lists ({quality.users:,} {who})", *formats)
    for name, own in quality.recommenders.items():
        figures = (format(own.metrics[metric].value, how) for metric, how in formats.items())
        table.add_row(Text(name if name in (MODEL, UNRANKED) else f"{name} alone"), *figures)
    return table


def _ranking(quality: RankingQuality) -> Table:
    title = f"Ranking ({quality.pairs:,} pairs within a {quality.paired_by})"
    table = _comparison(title, "weighted loss ↓", "AUC")
    for name, loss in quality.losses.items():
        table.add_row(name, f"{loss.value:.3f}", f"{quality.auc[name]:.3f}")
    return table


def _comparison(title: str, *metrics: str) -> Table:
    table = Table(title, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for metric in metrics:
        table.add_column(metric, justify="right")
    return table
