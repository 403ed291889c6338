"""The seconds that the simulator's users really watch of a page, for each way to order it.

python benchmarks/watch_time.py    three services that the order was not chosen on
"""

from collections.abc import Callable

import numpy as np
from harness import NEXTWATCH, print_means, scratch, timed

from nextwatch.pipeline.simulator import Service
from nextwatch.pipeline.simulator.export import simulate_viewers
from nextwatch.pipeline.simulator.trial import seconds_earned
from nextwatch.serving import Recommender

SEEDS = (101, 102, 103)
SLOTS = 8
USERS = 1_500
RANKED = 50
"""What `serving.candidates: auto` comes to for the default service."""


def main() -> None:
    print_means("Seconds watched of a page", [_trial(Service(seed=seed)) for seed in SEEDS])


def _trial(service: Service) -> dict[str, dict[str, float]]:
    with scratch() as folder:
        config, viewers = simulate_viewers(service, folder)
        recommender = Recommender.load(timed(NEXTWATCH, "run", config, "--json").summary.bundle)

    def by_ranker(user: str) -> list[dict]:
        return sorted(recommender.recommend(user, k=RANKED), key=lambda row: -row["score"])

    orders: dict[str, Callable[[str], list]] = {
        "served": lambda user: recommender.recommend(user, k=SLOTS),
        "the blend alone": lambda user: recommender.recommend(user, k=SLOTS, rank=False),
        "the ranker alone": by_ranker,
    }
    users, earned = np.arange(USERS), {}
    for name, order in orders.items():
        pages = [[int(row["video"][1:]) for row in order(f"u{user}")[:SLOTS]] for user in users]
        earned[name] = {"seconds": seconds_earned(viewers, users, np.array(pages)).mean()}

    return earned


if __name__ == "__main__":
    main()
