"""`nextwatch serve` in a process of its own, on loopback."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from fastapi.testclient import TestClient

from nextwatch.bundles.output import set_link
from nextwatch.schemas.manifest import Manifest
from nextwatch.serving.http import bodies
from nextwatch.serving.http.app import make_app
from nextwatch.serving.http.live import LiveBundle
from tests.commands import json_lines, serving


@pytest.fixture(scope="module")
def link(service_run, tmp_path_factory):
    set_link(link := tmp_path_factory.mktemp("served") / "current", service_run.summary.bundle)
    return link


@pytest.fixture(scope="module")
def http(link):
    with serving(link) as client:
        yield client


def lists(answer):
    assert answer.status_code == 200, answer.text
    return answer.json()["recommendations"]


def test_command_line_python_and_http_give_the_same_lists(http, command, service, link):
    def printed(*options):
        return json_lines(command("recommend", link, *options, "--json"))

    body = {"user": "u17", "history": ["v3"], "block": ["v5"], "k": 7}
    expected = service.recommend(**body)
    assert lists(http.post("/recommend", json=body)) == expected
    assert printed("--user", "u17", "--history", "v3", "--block", "v5", "-k", 7) == expected
    assert lists(http.post("/similar", json={"video": "v3"})) == service.similar("v3")
    assert printed("--similar", "v3") == service.similar("v3")


def test_every_argument_goes_through(http, service):
    body = {
        "history": ["v3"],
        "searches": ["guitar"],
        "impressions": ["v4"],
        "attributes": {"age": 30},
        "context": {"device": "tv"},
        "seed_video": "v3",
        "time": "2026-03-12",
        "where": {"uploaded_at": {"max": "2026-03-01"}},
        "candidates": ["v1", {"video": "v200", "source": "trending", "score": 1}],
    }
    assert lists(http.post("/recommend", json=body)) == service.recommend(**body) != []


@pytest.mark.parametrize(
    ("content", "status", "message"),
    [
        (f'{{"k": {bodies.MOST_K + 1}}}', 422, "k: "),
        (f'{{"history": {[1] * (bodies.MOST_EVENTS + 1)}}}', 422, "history: "),
        ('{"context": {"mood": "sad"}}', 422, "no column 'mood'"),
        ('{"attributes": {"age": NaN}}', 422, "attributes: "),
        (r'{"user": "\ud800"}', 422, "user: "),
        ('{"user":', 422, "JSON"),
        (" " * (bodies.MOST_BYTES + 1), 413, "at most"),
        ([b" " * bodies.MOST_BYTES, b"{}"], 413, "at most"),
    ],
    ids=["k", "history", "column", "nan", "surrogate", "json", "size", "chunks"],
)
def test_what_is_past_a_limit_or_malformed_gets_a_4xx(http, content, status, message):
    answer = http.post("/recommend", content=content, headers={"content-type": "application/json"})
    assert (answer.status_code, message in answer.json()["detail"]) == (status, True)


def test_without_a_token_only_localhost_is_answered(http, command, link, monkeypatch):
    assert http.post("/recommend", json={}, headers={"host": "site.example"}).status_code == 403
    monkeypatch.delenv("NEXTWATCH_TOKEN", raising=False)
    assert "NEXTWATCH_TOKEN" in command("serve", link, "--host", "0.0.0.0", status=2)


def test_a_port_in_use_is_named(http, command, link):
    assert "in use" in command("serve", link, "--port", http.base_url.port, status=2)


def test_a_token_guards_the_lists_but_not_health(cycle_run):
    client = TestClient(make_app(LiveBundle(cycle_run.output.current), "secret"))
    headers = [{}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer secret"}]
    statuses = [client.post("/recommend", json={}, headers=own).status_code for own in headers]
    assert statuses == [401, 401, 200]
    assert client.get("/health").json()["status"] == "ok"
    assert "HTTPBearer" in client.get("/openapi.json").text


def test_schemathesis_finds_no_server_error(http, tmp_path):
    options = ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "0"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{http.base_url}/openapi.json"]
    process = subprocess.run(
        [*command, *options, "--max-examples", "60"],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert "Tested: 3" in process.stdout


def copy_as(version, bundle, folder):
    manifest = Manifest.read(copy := shutil.copytree(bundle, folder / version))
    manifest.model_copy(update={"version": version}).write(copy)
    return copy


def test_no_request_fails_across_three_swaps_and_a_broken_bundle(http, link, service_run):
    first, stopped = service_run.summary.bundle, Event()

    def ask():
        versions = []
        while not stopped.is_set():
            rows = lists(http.post("/recommend", json={"user": f"u{len(versions) % 800}"}))
            (version,) = {row["version"] for row in rows}
            versions.append(version)
        return list(dict.fromkeys(versions))

    def publish(bundle, **expected):
        set_link(link, bundle)
        deadline = time.monotonic() + 120
        while not expected.items() <= http.get("/health").json().items():
            assert time.monotonic() < deadline
            time.sleep(0.1)
        time.sleep(0.5)

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask) for _ in range(2)]
        try:
            publish(second := copy_as("second", first, link.parent), version="second")
            (broken := copy_as("broken", first, link.parent) / "index" / "dataset.npy").write_text(
                ""
            )
            shutil.rmtree(second)
            publish(broken.parents[1], version="second", status="stale")
            publish(copy_as("third", first, link.parent), version="third", status="ok")
            publish(first, version=first.name)
        finally:
            stopped.set()
    assert [own.result() for own in clients] == [[first.name, "second", "third"]] * 2
