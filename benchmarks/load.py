"""The server under 32 clients, beside the same requests made one at a time in Python.

python benchmarks/load.py BUNDLE    of a simulated service, such as the one of `nextwatch demo`
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from harness import ROUNDS, post, serving

CLIENTS, SECONDS, USERS = 32, 5, 2_000
Body = dict[str, Any]
KINDS: dict[str, Callable[[int], Body]] = {
    "a known user": lambda n: {},
    "with context and 2 more watches": lambda n: {
        "context": {"device": "tv"},
        "history": [f"v{n % 100}", f"v{n % 77}"],
    },
    "each with its own block": lambda n: {"block": [f"v{n % 500}"]},
    "each with its own seed": lambda n: {"seed_video": f"v{n % 500}"},
}


def main(bundle: Path) -> None:
    from nextwatch.serving import Recommender

    recommender = Recommender.load(bundle)
    recommender.warm_up()
    with serving(bundle) as (port, _):
        for name, kind in KINDS.items():
            rounds = []
            for _ in range(ROUNDS):
                alone, _ = _load([lambda body: recommender.recommend(**body)], kind)
                clients = [partial(post, HTTPConnection("127.0.0.1", port)) for _ in range(CLIENTS)]
                served, p99 = _load(clients, kind)
                rounds.append([alone, served, served / alone, 1_000 * p99])
            figures = "{:4.0f}/s in Python, {:4.0f}/s over HTTP, {:.1f}x, p99 {:.0f} ms"
            print(f"{name:<32}", figures.format(*np.median(rounds, axis=0)), flush=True)


def _load(
    clients: list[Callable[[Body], object]], kind: Callable[[int], Body]
) -> tuple[float, float]:
    """Requests a second and their p99, when each client asks again as soon as it is answered."""
    numbers, started = count(), time.perf_counter()

    def keep_asking(client: Callable[[Body], object]) -> list[float]:
        seconds = []
        while (asked := time.perf_counter()) < started + SECONDS:
            client({"user": f"u{(number := next(numbers)) % USERS}", **kind(number)})
            seconds.append(time.perf_counter() - asked)
        return seconds

    with ThreadPoolExecutor(len(clients)) as pool:
        seconds = np.concatenate(list(pool.map(keep_asking, clients)))
    return len(seconds) / (time.perf_counter() - started), float(np.quantile(seconds, 0.99))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
