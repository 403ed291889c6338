"""SIGTERM ends `nextwatch serve`, whatever it is doing."""

import os
import re
import signal
import socket
import subprocess
import sys

from nextwatch.bundles.output import set_link

# Only the first bundle ever finishes loading. SIGTERM starts out ignored, which is how it is for
# the first process of a container.
SERVE = """
import signal, sys, time
from nextwatch.cli.main import main
from nextwatch.serving.http.live import LiveBundle

def endless(self):
    print("Loading", file=sys.stderr, flush=True)
    time.sleep(600)

def first(self, load=LiveBundle._load):
    LiveBundle._load = endless
    return load(self)

LiveBundle._load = first
signal.signal(signal.SIGTERM, signal.SIG_IGN)
main(["serve", sys.argv[1], "--port", "0", "--poll", "0.1"])
"""
BODY = b'{"user": "u17"}'


def line_with(pattern, process):
    return next(found for line in process.stderr if (found := re.search(pattern, line)))


def half_sent(port):
    client = socket.create_connection(("127.0.0.1", port), timeout=20)
    client.sendall(
        b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY[:5])
    )
    assert b"100 Continue" in client.recv(1_000)
    return client


def test_neither_a_stalled_upload_nor_a_loading_bundle_holds_it_up(
    cycle_run, service_run, tmp_path
):
    set_link(link := tmp_path / "current", cycle_run.summary.bundle)
    command, environment = [sys.executable, "-c", SERVE, link], os.environ | {"NEXTWATCH_TOKEN": ""}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            port = int(line_with(r"http://127\.0\.0\.1:(\d+)", process)[1])
            set_link(link, service_run.summary.bundle)
            line_with("^Loading", process)
            with half_sent(port), half_sent(port) as slow:
                process.terminate()
                slow.sendall(BODY[5:])
                assert b"200 OK" in slow.recv(1_000)
                assert process.wait(timeout=10) == -signal.SIGTERM
        finally:
            process.kill()
