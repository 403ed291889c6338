"""Puts a funnel together from what a bundle or a run has stored."""

from functools import partial

from nextwatch.bundles.bundle import Bundle
from nextwatch.errors import InputError
from nextwatch.features.corpus import Corpus
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.blend.model import Blend
from nextwatch.models.candidate.video_vectors import read_taste_columns, read_videos
from nextwatch.models.index import ScannIndex
from nextwatch.schemas import manifest as layout
from nextwatch.schemas.time import to_moment
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.nomination import starting_weights
from nextwatch.serving.sources.network import NetworkSource, user_vectors
from nextwatch.serving.sources.stored import read_corpus, read_sources


def load_funnel(bundle: Bundle, catalogue: Catalogue, *, with_ranker: bool = True) -> Funnel:
    folder, manifest = bundle.folder, bundle.manifest
    videos, counted = read_videos(folder), folder / layout.SOURCES_FOLDER
    corpus = (
        read_corpus(counted, catalogue)
        if manifest.has_blend
        else Corpus(videos, catalogue, to_moment(manifest.as_of))
    )
    network = NetworkSource(
        partial(
            user_vectors, ExportedNetwork.load(folder / layout.CANDIDATE_FOLDER), manifest.config
        ),
        ScannIndex.load(folder / layout.INDEX_FOLDER),
        videos,
        corpus,
        read_taste_columns(folder),
    )
    try:
        sources = read_sources(counted, manifest.sources, network, manifest.config)
    except InputError as error:
        raise InputError(f"{folder}: cannot load a source that it was made with. {error}") from None
    blend = Blend.read(folder / layout.BLEND_FOLDER) if manifest.has_blend else None
    if blend and blend.signals != list(starting_weights(sources)):
        raise InputError(
            f"{folder}: its sources now give other signals than its blend learned from: "
            f"{', '.join(sorted(set(blend.signals) ^ set(starting_weights(sources))))}"
        )
    has_ranker = manifest.has_ranker and with_ranker
    ranker = ExportedNetwork.load(folder / layout.RANKER_FOLDER) if has_ranker else None
    return Funnel(corpus, sources, blend, ranker)
