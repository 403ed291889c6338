"""What ML Metadata's own interface cannot do, in the SQL of its tables."""

import json
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

# A cached stage points at what an older execution made, and lineage leads on from that one.
_KEPT_EXECUTIONS = """
    CREATE TEMP TABLE kept AS WITH of_runs AS (
        SELECT execution_id FROM Association JOIN Context ON Context.id = context_id
        WHERE name IN (SELECT value FROM json_each(?)))
    SELECT execution_id FROM of_runs UNION
    SELECT min(execution_id) FROM Event
    WHERE artifact_id IN (SELECT artifact_id FROM Event WHERE execution_id IN of_runs AND type = 4)
    GROUP BY artifact_id
"""
_ORPHANS = {
    "Execution": "id NOT IN kept",
    "ExecutionProperty": "execution_id NOT IN kept",
    "Association": "execution_id NOT IN kept",
    "Event": "execution_id NOT IN kept",
    "EventPath": "event_id NOT IN (SELECT id FROM Event)",
    "Artifact": "id NOT IN (SELECT artifact_id FROM Event)",
    "ArtifactProperty": "artifact_id NOT IN (SELECT id FROM Artifact)",
    "Context": "id NOT IN (SELECT context_id FROM Association)",
    "ContextProperty": "context_id NOT IN (SELECT id FROM Context)",
    "ParentContext": "context_id NOT IN (SELECT id FROM Context)",
    "Attribution": "artifact_id NOT IN (SELECT id FROM Artifact) "
    "OR context_id NOT IN (SELECT id FROM Context)",
}


def is_sound(file: Path) -> bool:
    """Whether it is empty, or else ML Metadata's and undamaged."""
    try:
        with closing(sqlite3.connect(file)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            (check,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError:
        raise  # A full disk, say, which is no reason to throw the file away.
    except sqlite3.DatabaseError:
        return False
    return check == "ok" and (not tables or "MLMDEnv" in tables)


def last_execution(file: Path) -> int:
    with closing(sqlite3.connect(file)) as database:
        found = database.execute("SELECT seq FROM sqlite_sequence WHERE name = 'Execution'")
        return int((found.fetchone() or [0])[0])


def keep_only(file: Path, run_ids: Collection[str]) -> bool:
    """Deletes what none of those runs needs. Returns whether there was any."""
    if not file.exists() or not file.stat().st_size:
        return False
    with closing(sqlite3.connect(file)) as database:
        with database:
            database.execute(_KEPT_EXECUTIONS, [json.dumps(list(run_ids))])
            for table, condition in _ORPHANS.items():
                database.execute(f"DELETE FROM {table} WHERE {condition}")
        if changed := bool(database.total_changes):
            database.execute("VACUUM")
    return changed
