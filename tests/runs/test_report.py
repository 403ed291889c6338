"""The report of the shared runs, and of their summaries changed into every other kind of run."""

import math
import os
import re
import shutil
import subprocess
import threading
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest

from nextwatch.bundles.output import Output
from nextwatch.runs.report import write_report
from nextwatch.runs.report.charts import Axis, Plot
from nextwatch.runs.report.distributions import Sample
from nextwatch.runs.report.numbers import metric
from nextwatch.schemas.summary import Estimate, Evaluation

MARKUP = (
    "</text></svg></pre>\"'><img src=/image><link rel=stylesheet href=/style>"
    "<script>document.title = 'ran'</script>{{ 6 * 7 }}"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.sections, self._texts = set(), [], [], []
        self.feed(re.sub(r"<head>.*?</head>", "", html, count=1, flags=re.DOTALL))
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.sections += [dict(attributes)["id"]] if tag == "section" else []
        self._texts += [" "] if tag in ("th", "td", "dd") else []

    def handle_data(self, data):
        self._texts.append(data)


@pytest.fixture
def output(tmp_path):
    return Output(tmp_path)


@pytest.fixture
def run(service_run, output):
    """A copy of the summary to change, in a folder of its own."""
    folder = output.runs / "tonight"
    folder.mkdir(parents=True)
    return service_run.summary.model_copy(update={"folder": folder}, deep=True)


@pytest.fixture
def report(run, output):
    return lambda: Page(write_report(run, output).read_text(encoding="utf-8"))


def written_by(run):
    return Page((run.summary.folder / "report.html").read_text(encoding="utf-8"))


def test_a_run_writes_its_report_with_every_metric_and_interval(service_run):
    page, evaluation = written_by(service_run), service_run.summary.evaluation
    assert page.sections == [
        *("lists", "updates", "blend", "ranker", "both_stages", "training", "index"),
        *("users", "data", "examples", "stages"),
    ]
    assert f"Published Bundle {service_run.summary.bundle.name} is live" in page.text
    assert "not compared: the gate is off" in page.text
    assert "each within a page" in page.text
    for name, own in evaluation.retrieval.recommenders["nextwatch"].metrics.items():
        value, low, high = map(metric, (own.value, own.low, own.high))
        assert f"@{name.split('@')[1]} {value} {low} to {high}" in page.text
    assert evaluation.samples[0].recommended[0].id in page.text
    for network in ("candidate", "ranker"):
        sampled = service_run.summary.examples[network].records["sample"]
        assert f"From a sample of {sampled:,} of" in page.text


def test_a_watch_log_alone_gets_a_report_that_says_what_is_off(cycle_run):
    page = written_by(cycle_run)
    assert not {"ranker", "both_stages"} & set(page.sections)
    assert "Ranker none: it needs impressions" in page.text
    assert "Signals off impressions, searches" in page.text
    assert re.search(r"^Report +/", cycle_run.process.stdout, re.MULTILINE)


def test_a_refusal_comes_first(run, report):
    run.verdict.refusals = ["it is clearly worse than co-watch"]
    run.index, run.bundle, run.live = None, None, False
    page = report()
    assert "Refused by the gate The model is not published because it is clearly" in page.text[:200]
    assert "index" not in page.sections


def test_a_dropped_ranker_is_explained(run, report):
    run.verdict.ranker_dropped = "its loss is higher"
    text = report().text
    assert "Published without its ranker" in text[:200]
    assert "Ranker not used: its loss is higher" in text


def test_a_bundle_that_is_not_live_says_why(run, report):
    run.live = False
    assert "the live bundle has newer data" in report().text[:200]


def test_a_run_until_examples_shows_only_its_data(run, report):
    run.training, run.live = {}, False
    run.blend = run.evaluation = run.verdict = run.index = run.bundle = None
    page = report()
    assert "Examples only" in page.text[:200]
    assert page.sections == ["data", "examples", "stages"]


def test_an_empty_hold_out_is_stated(run, report):
    run.evaluation = Evaluation(retrieval=None)
    page = report()
    assert "nobody watched anything in the hold-out" in page.text
    assert "Not judged" in page.text
    assert "lists" not in page.sections


def test_a_last_watch_split_is_named(run, report):
    run.window.cutoff = None
    assert "Hold-out each user's last watch" in report().text


@pytest.mark.parametrize(
    ("low", "high", "words"), [(0.1, 0.2, "ahead"), (-0.1, 0.1, "within noise"), (-2, -1, "behind")]
)
def test_the_live_bundle_is_compared_by_the_interval_of_the_lead(run, report, low, high, words):
    leads = {"the live bundle": Estimate(value=(low + high) / 2, low=low, high=high)}
    run.verdict.live = run.evaluation.retrieval.model_copy(update={"leads": leads})
    page = report()
    assert f"this model is {words}" in page.text
    assert "live" in page.sections


def test_the_latest_earlier_runs_are_listed_but_for_unreadable_ones(run, output, report):
    for day in range(1, 26):
        (folder := output.runs / f"{day:02}").mkdir()
        changes = {"started": run.started.replace(2020, 1, day)}
        run.model_copy(update=changes | ({} if day % 2 else {"evaluation": None})).write(folder)
    (output.runs / "24" / "summary.json").write_text('{"folder": ')
    (output.runs / "23" / "summary.json").unlink()
    run.write(run.folder)
    days = re.findall(r"2020-01-(\d\d)", report().text)
    assert list(map(int, days)) == [25, *range(22, 5, -1)]


def test_a_sample_is_counted_in_doubling_ranges_and_quantiles_skip_what_is_missing():
    columns = {
        "history": [[], ["a"] * 2, ["a"] * 3, ["a"] * 8],
        "label": [["b"], ["a"], ["a"], ["c"]],
        "clicked": [[0.0], [1.0], [1.0], [1.0]],
        "watch_time": [[0.0], [3.9], [4.0], [math.nan]],
        "unknown": [[math.nan]] * 4,
    }
    sample = Sample(pa.table(columns))
    assert sample.history_lengths() == {"0": 0.25, "1": 0, "2–3": 0.5, "4–7": 0, "8–15": 0.25}
    assert sample.label_ranks() == {"1": 0.5, "2–3": 0.5}
    assert sample.watch_times() == {"2–3": 0.5, "4–7": 0.5}
    spreads = sample.spreads()
    assert {name: own.missing for name, own in spreads.items()} == {
        "clicked": 0,
        "watch_time": 0.25,
        "unknown": 1,
    }
    assert [spreads["watch_time"].quantiles[at] for at in ("min", "median", "max")] == [0, 3.9, 4]


@pytest.mark.parametrize("values", [[0], [3.5, 3.5], [-19, 0], [0.0001, 0.0007], [30, 123_456]])
def test_an_axis_covers_its_values_with_few_distinct_labels(values):
    axis = Axis.covering(values)
    assert all(0 <= axis.place(value) <= 100 for value in values)
    assert 2 <= len(set(axis.labels.values())) == len(axis.ticks) <= 7


def test_a_plot_leaves_out_what_cannot_be_drawn():
    lines = {"own": [(0, 0), (5, math.inf), (10, 1)], "other": [(0, None), (10, math.nan)]}
    assert Plot.of(lines).lines == {"own": [(0, 100), (100, 0)]}
    assert Plot.of({"own": [(1, 1)]}) is None


def test_in_a_browser_markup_stays_text_and_nothing_runs_or_is_fetched(run, output, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    user, watches = run.evaluation.samples[0], run.logs.tables["watches"]
    user.user, user.watched_next.id = f"user {MARKUP}", f"id {MARKUP}"
    user.recommended[0].title = f"title {MARKUP}"
    watches.reasons, watches.first_rejected = {f"column {MARKUP}": 1}, f"row {MARKUP}"
    run.training[f"chart {MARKUP}"] = run.training["candidate"]
    recommenders = run.evaluation.retrieval.recommenders
    recommenders[f"label {MARKUP}"] = recommenders["co-watch"]
    file = write_report(run, output)

    dom, requests = open_in(chromium, file, profile=tmp_path / "profile")

    page = Page(dom)
    for kind in ("user", "id", "title", "column", "row", "chart", "label"):
        assert f"{kind} {MARKUP}" in page.text
    assert "svg" in page.tags
    assert not page.tags & {"script", "img", "link"}
    assert "<title>Published" in dom
    assert requests == ["/report.html"]
    assert page.links == [f"#{section}" for section in page.sections]
    assert not re.search(r"url\(|@import", dom)


def open_in(chromium, file, profile):
    """The page as the browser has it after loading, and every path that it asked for."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=file.parent)

        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [
            chromium,
            *("--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={profile}"),
            *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
            *("--disable-quic", "--no-proxy-server"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            *("--dump-dom", f"http://127.0.0.1:{server.server_port}/{file.name}"),
        ]
        try:
            dom = subprocess.check_output(command, encoding="utf-8", timeout=120)
        finally:
            server.shutdown()
    return dom, requests
