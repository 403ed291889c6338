"""An S3 server on loopback, whose requests can be made to fail."""

import json
import logging
import re
import sqlite3
import threading
from contextlib import closing, contextmanager

import boto3
import pytest
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.s3.models import s3_backends
from werkzeug.serving import make_server

from nextwatch.cli.main import main

_DENIED = b"<Error><Code>AccessDenied</Code><Message>Made to fail</Message></Error>"


class Server:
    """A refusal is the failure that no client hides by trying again."""

    def __init__(self):
        self._moto, self._lock = DomainDispatcherApplication(create_backend_app), threading.Lock()
        self.requests, self.fail_at = [], None

    def __call__(self, request, respond):
        with self._lock:
            number = len(self.requests)
            self.requests.append(f"{request['REQUEST_METHOD']} {request['RAW_URI']}")
        if number != self.fail_at:
            return self._moto(request, respond)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        respond("403 Forbidden", [("Content-Type", "application/xml")])
        return [b"" if request["REQUEST_METHOD"] == "HEAD" else _DENIED]

    @property
    def _bucket(self):
        return s3_backends["123456789012"]["aws"].buckets["bucket"]

    def contents(self):
        """Without the locks."""
        keys = self._bucket.keys
        return {name: keys[name].value for name in keys if "locks/" not in name}

    def restore(self, contents):
        backend, now = s3_backends["123456789012"]["aws"], self.contents()
        for name in set(self._bucket.keys) - contents.keys():
            backend.delete_object("bucket", name)
        for name, value in contents.items():
            if now.get(name) != value:
                backend.put_object("bucket", name, value)


@contextmanager
def local_s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    listener = make_server("127.0.0.1", 0, server := Server(), threaded=True)
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{listener.port}")
        patch.setenv("AWS_ACCESS_KEY_ID", "made-up")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_GCE_CHECK", "true")
        boto3.client("s3").create_bucket(Bucket="bucket")
        yield server
    listener.shutdown()


def each_request_failing(server, *arguments, restore=True, step=1):
    """Runs a command once for each request, or each `step`th, with that one failing.

    It must fail, or else do just what it does undisturbed. Either way it must leave the live bundle
    whole, and lose no file that the undisturbed command keeps.
    """

    def attempt(fail_at):
        server.restore(before)
        server.requests, server.fail_at = [], fail_at
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        server.fail_at = None
        return stopped.value.code, list(server.requests), server.contents()

    before = server.contents()
    status, requests, expected = attempt(None)
    assert status == 0
    for number in range(0, len(requests), step):
        status, made, after = attempt(number)
        failed = f"with request {number} failing: {made[number : number + 1]}"
        assert before.keys() & expected.keys() <= after.keys(), failed
        assert _executions(after) >= min(_executions(before), _executions(expected)), failed
        live = after["out/current"].decode()
        assert _plain(live) in (
            _plain(own["out/current"].decode()) for own in (before, expected)
        ), failed
        files = json.loads(after[f"out/{live}/manifest.json"])["checksums"]
        assert {f"out/{live}/{name}" for name in files} <= after.keys(), failed
        assert status or _outcome(after) == _outcome(expected), failed
    server.restore(before if restore else expected)
    return len(requests)


def _outcome(contents):
    """Which files there are and what was decided, without what differs from run to run."""

    def decision(name):
        fields = json.loads(contents[name]) if name.endswith(".json") and name in contents else {}
        if name.endswith("verdict.json"):
            return type(fields["live"]).__name__
        return _plain(str(fields["origin"] if name.endswith("training.json") else ""))

    names = [name for name in contents if "tfevents" not in name]
    decisions = [
        decision(name) for name in sorted(names) if name.endswith(("verdict.json", "training.json"))
    ]
    states = [_plain(contents[name].decode()) for name in ("out/current", "out/bundles.json")]
    return sorted(map(_plain, names)), sorted(decisions), states


def _plain(text):
    return re.sub(r"Z-[0-9a-f]{10}|\d{8}T\d{6}\.\d{6}Z", "", text)


def _executions(contents):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(contents["out/metadata.sqlite"])
        return database.execute("SELECT count(*) FROM Execution").fetchone()[0]
