"""Faiss's fastest setting that finds 95% of the top 100, on one thread.

Argument: an .npz of `vectors`, `queries`, and each query's `needed` score. Prints the best.
"""

import json
import sys
import time

import faiss
import numpy as np

DEPTH, RECALL = 100, 0.95
DOUBLING = [round(2 ** (power / 2)) for power in range(2, 23)]


def candidates(width):
    """Each kind of index, with series of search settings in which recall rises."""
    probes = [f"nprobe={n}" for n in DOUBLING]
    return {
        f"IVF2048,PQ{width // 2}x4fs,RFlat": [
            [f"{probe},k_factor_rf={factor}" for probe in probes] for factor in (2, 4, 8, 16, 32)
        ],
        "IVF2048,SQ8": [probes],
        "HNSW32": [[f"efSearch={n}" for n in DOUBLING if n >= 32]],
    }


def main(file):
    data = np.load(file)
    # Zeros change no score, and the quantiser needs a width that it can divide.
    padding = [(0, 0), (0, -data["vectors"].shape[1] % 4)]
    vectors, queries = np.pad(data["vectors"], padding), np.pad(data["queries"], padding)
    needed, cores, results = data["needed"], faiss.omp_get_max_threads(), []
    for kind, all_series in candidates(vectors.shape[1]).items():
        faiss.omp_set_num_threads(cores)
        index = faiss.index_factory(vectors.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        index.train(vectors[:: max(1, len(vectors) // 200_000)])
        index.add(vectors)
        faiss.omp_set_num_threads(1)
        for series in all_series:
            for setting in series:
                faiss.ParameterSpace().set_index_parameters(index, setting)
                found = index.search(queries, DEPTH)[1]
                scores = np.einsum("qd,qkd->qk", queries, vectors[found])
                if (recall := np.mean((scores >= needed) & (found >= 0))) >= RECALL:
                    results.append(
                        {"index": f"{kind} {setting}", "recall": recall} | times(index, queries)
                    )
                    break
    print(json.dumps({how: min(results, key=lambda r: r[how]) for how in ("alone", "batched")}))


def times(index, queries):
    """Milliseconds per query."""
    started = time.perf_counter()
    for query in queries:
        index.search(query[None], DEPTH)
    between = time.perf_counter()
    index.search(queries, DEPTH)
    seconds = {"alone": between - started, "batched": time.perf_counter() - between}
    return {how: 1_000 * own / len(queries) for how, own in seconds.items()}


if __name__ == "__main__":
    main(*sys.argv[1:])
