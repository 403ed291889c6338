"""Funnels with the network as their only source."""

from functools import partial

import pyarrow as pa

from nextwatch.evaluation.baselines import compared
from nextwatch.evaluation.lists import Judged
from nextwatch.features.corpus import Corpus
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.index import ExactIndex
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.sources.network import NetworkSource, user_vectors


def of_vectors(queries, index, videos, corpus=None):
    corpus = corpus or Corpus(videos, Catalogue(pa.table({"video": videos})), 0)
    return Funnel(corpus, [NetworkSource(queries, index, videos, corpus)])


def of_trained(trained, config):
    queries = partial(user_vectors, ExportedNetwork(trained.module), config)
    index = ExactIndex(trained.model.video_vectors())
    return of_vectors(queries, index, trained.ids["video"])


def quality(holdout, funnel, alone=()):
    return Judged.of(holdout, partial(compared, funnel, alone)).quality(len(funnel.corpus))
