"""The manual's commands and Python, run in its order on a simulated service's logs."""

import doctest
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import nextwatch
from nextwatch.pipeline.simulator import Service, simulate
from tests.commands import serving

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *(ROOT / own for own in re.findall(r"\]\(([\w/]+\.md)\)", README.read_text()))]
NOT_RUN = ("source", "docker", "python benchmarks/", "nextwatch ablate")
"""These need a shell, a Docker engine, or hours."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    simulate(Service(users=1_000, videos=150, days=12, watches_per_user=8), folder).unlink()
    (folder / "dags").mkdir()
    return folder


@pytest.mark.parametrize(
    "page", [own for own in PAGES if blocks(own, "(?:sh|python)")], ids=lambda own: own.name
)
def test_a_pages_commands_work(page, folder, command, monkeypatch):
    monkeypatch.chdir(folder)
    lines = "".join(blocks(page, "sh")).splitlines()
    with ExitStack() as stack:
        for line in (line for line in lines if not line.startswith(NOT_RUN)):
            match shlex.split(line, comments=True):
                case ["make", target]:
                    assert f"\n{target}:" in (ROOT / "Makefile").read_text()
                case ["nextwatch", "serve", bundle, "--port", port]:
                    free_port = str(stack.enter_context(serving(bundle)).base_url.port)
                case ["curl", *arguments]:
                    arguments = [own.replace(port, free_port) for own in arguments]
                    subprocess.run(["curl", "--noproxy", "*", *arguments], check=True)
                case ["nextwatch", *arguments]:
                    command(*arguments)
                case _:
                    pytest.fail(f"no way to run {line}")
    for code in blocks(page, "python"):
        exec(code, {})


@pytest.mark.parametrize("name", ["train", "Recommender"])
def test_the_examples_in_docstrings_give_what_they_show(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    known = {"Recommender": nextwatch.Recommender}
    known["recommender"] = nextwatch.Recommender.load("out/current")
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(nextwatch, name), globs=known):
        runner.run(example)
    assert runner.tries > runner.failures == 0


def test_every_page_is_listed_and_every_link_leads_somewhere():
    assert set(PAGES) >= set(ROOT.glob("docs/*.md"))
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text() if anchor else "", re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings]
            assert anchor in ("", *anchors), f"{page}: {path}#{anchor}"
