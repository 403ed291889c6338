"""Puts a funnel together from what a bundle or a run has stored."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from nextwatch.bundles.bundle import Bundle
from nextwatch.errors import InputError
from nextwatch.features.corpus import Corpus
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.blend.model import Blend
from nextwatch.models.index import ScannIndex
from nextwatch.schemas import manifest as layout
from nextwatch.schemas.time import to_moment
from nextwatch.serving.exported import ExportedNetwork
from nextwatch.serving.funnel import Funnel
from nextwatch.serving.network_vectors import NetworkVectors
from nextwatch.serving.nomination import starting_weights
from nextwatch.serving.sources import Source
from nextwatch.serving.sources.network import user_vectors
from nextwatch.serving.sources.stored import StoredSources

Part = TypeVar("Part")
_IN_USE: WeakValueDictionary[tuple[tuple[str, str], ...], Any] = WeakValueDictionary()
"""Networks and indexes by their files' checksums, so that an update loads none of them again."""


def load_funnel(bundle: Bundle, catalogue: Catalogue, *, with_ranker: bool = True) -> Funnel:
    folder, manifest = bundle.folder, bundle.manifest
    candidate = _shared(bundle, layout.CANDIDATE_FOLDER, ExportedNetwork.load)
    queries, stored = (
        partial(user_vectors, candidate, manifest.config),
        StoredSources(folder / layout.SOURCES_FOLDER, catalogue),
    )
    index = _shared(bundle, layout.INDEX_FOLDER, ScannIndex.load)
    vectors = NetworkVectors.read(folder, index)
    if not manifest.has_blend:
        network = vectors.source(
            queries, Corpus(vectors.videos, catalogue, to_moment(manifest.as_of)), alone=True
        )
        sources: list[Source] = [network]
    else:
        try:
            network = vectors.source(queries, stored.corpus(stored.ends[-1]))
            sources = stored.served(manifest.sources, network, manifest.config)
        except (InputError, KeyError) as error:
            raise InputError(
                f"{folder}: cannot load a source that it was made with. {error}"
            ) from None
    blend = Blend.read(folder / layout.BLEND_FOLDER) if manifest.has_blend else None
    if blend and blend.signals != list(starting_weights(sources)):
        raise InputError(
            f"{folder}: its sources now give other signals than its blend learned from: "
            f"{', '.join(sorted(set(blend.signals) ^ set(starting_weights(sources))))}"
        )
    has_ranker = manifest.has_ranker and with_ranker
    ranker = _shared(bundle, layout.RANKER_FOLDER, ExportedNetwork.load) if has_ranker else None
    return Funnel(network.corpus, sources, blend, ranker)


def _shared(bundle: Bundle, name: str, load: Callable[[Path], Part]) -> Part:
    key = tuple(own for own in bundle.manifest.checksums.items() if own[0].startswith(f"{name}/"))
    part: Part | None = _IN_USE.get(key)
    if part is None:
        part = _IN_USE[key] = load(bundle.folder / name)
    return part
