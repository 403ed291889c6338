"""Holds records against the logs, in plain loops that share no code with the features."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from nextwatch.errors import InputError
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import LABEL
from nextwatch.tools.inspection.examples import Examples
from nextwatch.tools.inspection.records import Record, Selection
from nextwatch.tools.inspection.user_logs import ShardLog, UserLog
from nextwatch.tools.inspection.views import plain_table
from nextwatch.tools.list_output import printable

SPLITS = ("train", "eval")
_LOGGED = "It is a logged event, on its own side of the cutoff"
_HISTORY = "Its history is the watches just before its label"
_SEARCHES = "Its searches were made before its label"
_WATCHED = "Its recent watches came before the impression"
_SHOWN = "times_shown counts only earlier impressions"


def audit(examples: Examples, user: str | None, limit: int) -> dict[str, Any]:
    """At most `limit` records of each split, or all for 0."""
    records, failures, firsts = Counter[str](), Counter[str](), dict[str, str]()
    config, shards = examples.settings, examples.store.summary.shards
    for shard in range(shards) if user is None else [examples.shard_of(user)]:
        if not (splits := [split for split in SPLITS if not limit or records[split] < limit]):
            break
        logs = ShardLog(examples, shard)
        for split in splits:
            file = examples.files(split)[shard]
            chosen = Selection([file], user, limit and limit - records[split]).records()
            for owner, own in groupby(chosen, itemgetter("user")):
                log = logs.of(owner)
                for record in own:
                    records[split] += 1
                    for rule in _broken_rules(record, split, log, config):
                        failures[rule] += 1
                        video = record.get("label") or record["video"]
                        firsts.setdefault(rule, f"user {owner!r}, video {video!r}, in {file}")
    if not records:
        raise InputError(f"{examples.folder}: no record matches, so there is nothing to check")
    rules = [_HISTORY, *[_SEARCHES] * bool(config.searches)]
    rules = [_LOGGED, *(rules if LABEL in examples.spec.targets else [_WATCHED, _SHOWN])]
    return {
        "records": {split: records[split] for split in SPLITS},
        "checks": [{"rule": r, "failures": failures[r], "first": firsts.get(r)} for r in rules],
    }


def audit_view(found: dict[str, Any]) -> Iterator[RenderableType]:
    counts = found["records"]
    yield Text(f"Checked {counts['train']:,} training and {counts['eval']:,} hold-out records\n")
    table = plain_table("", "Of each record", "failures")
    for check in found["checks"]:
        mark = Text("✗", "red") if check["failures"] else Text("✓", "green")
        table.add_row(mark, check["rule"], f"{check['failures']:,}")
    yield table
    yield from (
        printable(f"First: {check['first']}") for check in found["checks"] if check["first"]
    )


def _broken_rules(record: Record, split: str, log: UserLog, config: Config) -> list[str]:
    """Under whichever of its possible sources fits it best."""
    broken = _of_candidate if "label" in record else _of_impression
    verdicts = (list(broken(record, own, log, config)) for own in log.sources(record, split))
    return min(verdicts, key=len, default=[_LOGGED])


def _of_candidate(record: Record, place: int, log: UserLog, config: Config) -> Iterator[str]:
    time = log.watches.times[place]
    if record["history"] != log.watches.last_before(time, config.examples.history):
        yield _HISTORY
    searches = log.searches.last_before(time, config.examples.searches)
    if not set(record.get("searches", ())) <= {token for own in searches for token in own or ()}:
        yield _SEARCHES


def _of_impression(record: Record, place: int, log: UserLog, config: Config) -> Iterator[str]:
    """A hold-out page is scored as it began, so a record may know less than its own time allows."""
    time, watches, impressions = log.impressions.times[place], log.watches, log.impressions
    for video in filter(None, [*record["recently_watched"], record["last_watched"]]):
        if video not in watches.places or watches.times[watches.places[video][0]] >= time:
            yield _WATCHED
            break
    earlier = sum(impressions.times[own] < time for own in impressions.places[record["video"]])
    if record["times_shown"] > earlier:
        yield _SHOWN
