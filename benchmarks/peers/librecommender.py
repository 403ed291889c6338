"""LibRecommender's YouTubeRetrieval at its defaults, judged on each user's last film.

Arguments: the MovieLens sequences, and the epochs. Prints HR@50.
"""

import json
import sys

import numpy as np
import pandas as pd
from libreco.algorithms import YouTubeRetrieval
from libreco.data import DatasetFeat


def main(sequences, epochs):
    ratings = pd.read_parquet(sequences).sort_values(["user_id", "position"])
    ratings = pd.DataFrame({"user": ratings["user_id"], "item": ratings["movie_id"], "label": 1})
    is_last = ~ratings["user"].duplicated(keep="last")
    training, info = DatasetFeat.build_trainset(ratings[~is_last])
    model = YouTubeRetrieval("ranking", info, n_epochs=int(epochs))
    model.fit(training, neg_sampling=True, verbose=0)
    last = ratings[is_last]
    lists = model.recommend_user(last["user"].tolist(), n_rec=50)
    hits = [film in lists[user] for user, film in zip(last["user"], last["item"], strict=True)]
    print(json.dumps({"HR@50": np.mean(hits)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
