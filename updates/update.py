"""One update: from the files that have changed to a new live bundle."""

import logging
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.bundles.output import Output
from nextwatch.bundles.registry import Registry
from nextwatch.errors import BrokenBundleError, InputError, RefusedError
from nextwatch.logs.catalogue import CATALOGUE_FILE
from nextwatch.logs.seen_files import write_seen
from nextwatch.schemas.config import Config
from nextwatch.schemas.manifest import LOGS_FOLDER, Manifest, Update
from nextwatch.schemas.time import to_datetime, to_moment
from nextwatch.schemas.update_summary import UpdateSummary
from nextwatch.serving.removed import apply_catalogue, removed_videos, write_removed
from nextwatch.storage.files import storage_errors
from nextwatch.storage.parquet import write_parquet
from nextwatch.storage.privacy import as_closed_as
from nextwatch.updates.base import Base
from nextwatch.updates.catalogue import checked_catalogue
from nextwatch.updates.concerned import Concerned
from nextwatch.updates.counts import Counts
from nextwatch.updates.news import News


def update(config: Config, as_of: int | None = None) -> UpdateSummary:
    """What cannot be used is left for a later update, and named in the summary."""
    registry, summary = Registry(Output(config.output)), UpdateSummary()

    def draft(live: Manifest, folder: Path) -> Manifest | None:
        summary.version, summary.as_of = live.version, live.as_of
        if not (base := Base(registry.output, live)).can_be_updated:
            raise _only_take_down(base, config)
        news = News(base, config, summary)
        news.read_catalogue()
        news.read_users()
        news.read_events(lambda last: last if as_of is None else as_of)
        return None if news.is_empty else _write(base, news, folder, summary)

    with as_closed_as(registry.output.bundles), storage_errors(config.output):
        if made := registry.update(draft):
            summary.version, summary.as_of, summary.published = made.version, made.as_of, True
    return summary


def raise_for_what_was_left(summary: UpdateSummary) -> None:
    if left := summary.problems + summary.refusals:
        rest = "That is left for a later update. The rest is up to date."
        raise (InputError if summary.problems else RefusedError)("\n".join([*left, rest]))


def catch_up(config: Config, new: Manifest, folder: Path) -> Manifest | None:
    """Gives a run's `new` bundle what the updates of the live one have read meanwhile."""
    output, summary = Output(config.output), UpdateSummary()
    live, base = Registry(output).live(), Base(output, new)
    assert live
    news = News(base, config, summary)
    news.read_catalogue(Base(output, live))
    news.read_users()
    news.read_events(lambda last: min(last, to_moment(live.as_of)))
    for problem in summary.problems + summary.refusals:
        logging.warning("Left for the next update: %s", problem)
    return None if news.is_empty else _write(base, news, folder, summary)


def _write(base: Base, news: News, folder: Path, summary: UpdateSummary) -> Manifest:
    """The files that differ from those of `base`."""
    before, after, logs = base.state, news.state, folder / LOGS_FOLDER
    write_seen(chain.from_iterable(news.seen.values()), logs)
    after.recent.write(logs, since=before.recent)
    if not after.catalogue.videos.equals(before.catalogue.videos):
        write_parquet(after.catalogue.videos, logs / CATALOGUE_FILE)
    corpus = _count(base, news, folder)
    removed = removed_videos(after.catalogue, base.folder, base.manifest, corpus)
    summary.new_videos = int(np.sum(~before.catalogue.lists(after.catalogue.videos["video"])))
    summary.removed_videos = int(np.sum(before.catalogue.offers(removed)))
    fields: dict[str, object] = {
        "as_of": to_datetime(after.as_of),
        "made": datetime.now(UTC),
        "removed": write_removed(removed, folder).name if len(removed) else None,
        "probes": [],  # They are the run's answers.
        "update": Update(trained_until=to_datetime(base.trained_until)),
    }
    return base.manifest.model_copy(update=fields)


def _count(base: Base, news: News, folder: Path) -> list[pa.Array]:
    """Returns the videos of the corpus, if there is one."""
    has_blend, has_ranker = base.manifest.has_blend, base.manifest.has_ranker
    if not has_blend and not has_ranker:
        return []
    tables = ("watches", "impressions") if has_ranker else ("watches",)
    try:
        timelines = Concerned(base.store, tables, base.state, news.state, news.arrived).timelines()
    except (FileNotFoundError, pa.ArrowInvalid) as error:
        raise BrokenBundleError(f"{base.store.folder}: damaged: {error}") from None
    counts = Counts(base, folder, news.state.as_of)
    if has_ranker:
        counts.update_totals(*timelines)
    return [counts.update_sources(*timelines)] if has_blend else []


def _only_take_down(base: Base, config: Config) -> InputError:
    if config.videos:
        apply_catalogue(checked_catalogue(config, base.catalogue), base.folder, base.manifest)
    return InputError(
        f"{base.folder} is from a release without updates, so only removed videos were taken out "
        "of it. Updates work from the next run on"
    )
