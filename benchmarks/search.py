"""The top 100 of a million trained vectors, beside exact search and Faiss, on one thread."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
from harness import peer, run, scratch, simulated, timed

from nextwatch.models.index import ExactIndex, Index, ScannIndex
from nextwatch.pipeline.simulator import Service
from nextwatch.schemas.time import to_moment

DEPTH = 100
QUERIES = 500
SERVICE = Service(400_000, 2_000_000, 14, 25, impressions=False, searches=False)
SETTINGS = {
    "examples": {"per_user": 10},
    "candidate": {"epochs": 1, "negatives": 512},
    "gate": {"enabled": False},
}


def main() -> None:
    with scratch() as folder:
        bundle = run(folder, simulated(SERVICE) | SETTINGS).summary.bundle
        file, one_thread = folder / "vectors.npz", ("env", "OPENBLAS_NUM_THREADS=1")
        ours = timed(*one_thread, sys.executable, __file__, bundle, file).figures
        faiss = peer("faiss_search", file).figures
    for how in ("alone", "batched"):
        own, exact, other = ours["scann"][how], ours["exact"][how], faiss[how]
        print(
            f"Top {DEPTH} of {ours['videos']:,}, {how}: {own:.3f} ms at {ours['recall']:.1%}; "
            f"exact {exact:.2f} ms, {exact / own:.1f}x; Faiss {other['index']} {other[how]:.3f} ms "
            f"at {other['recall']:.1%}, {other[how] / own:.2f}x"
        )


def _search(bundle: Path, file: Path) -> None:
    """With the vectors of users as they are now, which the index was not tuned on."""
    from nextwatch.models.candidate.video_vectors import read_vectors
    from nextwatch.serving import Recommender
    from nextwatch.serving.request import Request

    recommender, vectors = Recommender.load(bundle), read_vectors(bundle)
    now = to_moment(recommender.manifest.as_of)
    moments = (recommender.moment(Request(now, f"u{user}")) for user in range(QUERIES))
    queries = np.concatenate(list(map(recommender.funnel.sources[-1].queries, moments)))
    exact, scann = ExactIndex(vectors), ScannIndex.load(bundle / "index")
    needed = exact.search(queries, DEPTH)[1][:, -1:] - 1e-4
    np.savez(file, vectors=vectors, queries=queries, needed=needed)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    recall = np.mean(scann.search(queries, DEPTH)[1] >= needed)
    times = {"exact": _times(exact, queries), "scann": _times(scann, queries)}
    print(json.dumps({"videos": len(vectors), "recall": recall, **times}))


def _times(index: Index, queries: np.ndarray) -> dict[str, float]:
    """Milliseconds per query."""
    started = time.perf_counter()
    for query in queries:
        index.search(query[None], DEPTH)
    between = time.perf_counter()
    index.search(queries, DEPTH)
    seconds = {"alone": between - started, "batched": time.perf_counter() - between}
    return {how: 1_000 * own / len(queries) for how, own in seconds.items()}


if __name__ == "__main__":
    _search(*map(Path, sys.argv[1:]))
