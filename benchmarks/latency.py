"""A request that retrieves and ranks 300 of a million videos, beside its bare calls.

python benchmarks/latency.py    the bundle is trained on first use, which takes minutes
"""

import time
from collections.abc import Callable
from http.client import HTTPConnection
from typing import Any

import numpy as np
import psutil
from harness import KEPT, post, run, serving, simulated

from nextwatch.pipeline.simulator import Service

SERVICE = Service(400_000, 2_000_000, 14, 25, searches=False)
SETTINGS = {
    "examples": {"per_user": 5},
    "candidate": {"epochs": 1, "negatives": 512},
    "ranker": {"epochs": 0.3},
    "gate": {"enabled": False},
}
BUNDLE = KEPT / "serving" / "out" / "current"
REQUESTS = 200
RANKED = 300
"""What `serving.candidates: auto` comes to for this many videos."""
IDS = [f"v{n}" for n in range(1_000)]
KINDS: dict[str, Callable[[int], dict[str, Any]]] = {
    "with 10 more watches": lambda n: {"history": IDS[:10]},
    "with 100 blocked": lambda n: {"block": IDS[:100]},
    "with 1,000 allowed": lambda n: {"allow": IDS},
    "with a filter": lambda n: {"where": {"language": "en"}},
    "with a new filter each time": lambda n: {"where": {"duration_seconds": {"max": 300 + n}}},
}


def main() -> None:
    if not BUNDLE.exists():
        settings = simulated(SERVICE) | SETTINGS
        # The ranker's size does not depend on how much it learned, and this is quicker.
        settings["impressions"]["path"] = settings["impressions"]["path"].replace("*", "*-1[234]")
        BUNDLE.parents[1].mkdir(exist_ok=True)
        run(BUNDLE.parents[1], settings)
    _in_python()
    _over_http()


def _in_python() -> None:
    from nextwatch.serving import Recommender

    recommender = Recommender.load(BUNDLE)
    recommender.warm_up()
    videos = recommender.funnel.sources[-1].videos
    print(f"{len(videos):,} videos. Median and p99:")
    bare = _bare_calls(recommender)
    *parts, whole = _report(bare | {"a known user": lambda n: recommender.recommend(f"u{n}")})
    print(f"A known user takes {whole / sum(parts):.1f} times the bare calls")
    for kind, options in KINDS.items():
        _report({kind: lambda n, own=options: recommender.recommend(f"u{n}", **own(n))})
    _report({"similar videos": lambda n: recommender.similar(videos[n].as_py())})


def _bare_calls(recommender: Any) -> dict[str, Callable[[int], object]]:
    """On tensors that are made beforehand, for the same users."""

    from nextwatch.arrays.columns import ints
    from nextwatch.features.signals import compute
    from nextwatch.schemas.features import candidate_examples
    from nextwatch.schemas.time import to_moment
    from nextwatch.serving.exported import ExportedNetwork
    from nextwatch.serving.ranking import as_impressions, ranker_inputs
    from nextwatch.serving.request import Request

    networks = {name: ExportedNetwork.load(BUNDLE / name) for name in ("candidate", "ranker")}
    funnel, features = recommender.funnel, candidate_examples(recommender.manifest.config)
    network = funnel.sources[-1]
    users, queries, videos = [], [], []
    for number in range(REQUESTS):
        at = recommender.moment(Request(to_moment(recommender.manifest.as_of), f"u{number}"))
        found = funnel.blended(funnel.nominations(at), RANKED)
        inputs = ranker_inputs(at, as_impressions(at, found), ints(found["moment"]))
        users.append(networks["candidate"].tensors(compute(features.features, at)))
        queries.append(network.queries(at))
        videos.append(networks["ranker"].tensors(inputs))
    return {
        "bare candidate network": lambda number: networks["candidate"].call(users[number]),
        "bare index": lambda number: network.index.search(queries[number], RANKED),
        "bare ranker": lambda number: networks["ranker"].call(videos[number]),
    }


def _over_http() -> None:
    with serving(BUNDLE) as (port, process):
        client = HTTPConnection("127.0.0.1", port)
        _report({"a known user, over HTTP": lambda n: post(client, {"user": f"u{n}"})})
        print(f"The server holds {psutil.Process(process).memory_info().rss / 1e9:.1f} GB")


def _report(calls: dict[str, Callable[[int], object]]) -> list[float]:
    """Their medians. They take turns, since a machine's speed drifts."""
    seconds = np.empty((len(calls), REQUESTS))
    for number in range(REQUESTS):
        for row, call in enumerate(calls.values()):
            started = time.perf_counter()
            call(number)
            seconds[row, number] = time.perf_counter() - started
    medians, p99s = 1_000 * np.quantile(seconds, [0.5, 0.99], axis=1)
    for name, median, p99 in zip(calls, medians, p99s, strict=True):
        print(f"{name:<28} {median:6.2f} ms {p99:6.2f} ms", flush=True)
    return list(medians)


if __name__ == "__main__":
    main()
