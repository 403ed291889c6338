"""However the files arrive, a run and its updates know what a run on all of them knows."""

import random
import shutil
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from nextwatch.schemas.config_file import load_config
from nextwatch.updates.update import update
from tests.tiny_logs import day, event, random_logs
from tests.untrained import assert_alike, knowledge, run_untrained

EVENTS = ("watches", "impressions", "searches")
TRAINED, END = day(14), day(20)
# Histories are long enough that an update leaves their starts out.
PLAIN = random_logs(1, users=5, videos=40, events=900).with_settings({"shards": 2})
PLAIN = replace(
    PLAIN,
    watches=[*PLAIN.watches, *(event("late", f"n{n}", 15 + n, watch_time=500) for n in range(3))],
    videos=[*PLAIN.videos, {"id": "n0", "duration": 60}, {"id": "unwatched", "uploaded": day(19)}],
)
LOGS = {
    "plain": PLAIN,
    # Outcomes wait for plays, a watch depends on the catalogue, and the heaviest users lose events.
    "derived": replace(
        PLAIN,
        impressions=[
            {name: own for name, own in row.items() if name not in ("watch_time", "clicked")}
            for row in PLAIN.impressions
        ],
    ).with_settings(
        {"impressions.attribution_window": "13h", "watches.min_share": 0.5, "videos.partial": False}
    ),
}


def write(folder, logs, table, name, rows):
    schema = pa.table(
        {key: [row.get(key) for row in getattr(logs, table)] for key in getattr(logs, table)[0]}
    ).schema
    pq.write_table(pa.Table.from_pylist(rows, schema), folder / table / f"{name}.parquet")


def first_rows(rows):
    """What the run finds. A tenth of them come late, and some lie beyond its end."""
    return [row for n, row in enumerate(rows) if row["time"] < day(14.5) and n % 10]


@pytest.fixture(scope="module", params=LOGS)
def runs(request, tmp_path_factory):
    logs, folder = LOGS[request.param], tmp_path_factory.mktemp("trained")
    run_untrained(whole := logs.write(tmp_path_factory.mktemp("whole")), END)()
    config_file = logs.write(folder)
    for table in EVENTS:
        rows = first_rows(getattr(logs, table))
        write(folder, logs, table, "0", [row for row in rows if row["time"] < day(12)])
        write(folder, logs, table, "1", [row for row in rows if row["time"] >= day(11)])
    write(folder, logs, "users", "0", [row | {"age": 1} for row in logs.users[2:]])
    write(folder, logs, "videos", "0", [row | {"duration": 400} for row in logs.videos[1:-2]])
    run_untrained(config_file, TRAINED)()
    return logs, folder, knowledge(whole)


STEPS = st.sampled_from(["new", "grown", "repeated", "wrong", "compacted", "users", "videos"])


@settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(steps=st.lists(st.tuples(STEPS, st.booleans()), max_size=7), seed=st.integers(0, 999))
def test_any_order_of_arrival(runs, tmp_path_factory, steps, seed):
    logs, trained, expected = runs
    folder, draw = tmp_path_factory.mktemp("updated") / "copy", random.Random(seed)
    config = load_config(shutil.copytree(trained, folder, symlinks=True) / "nextwatch.yaml")
    waiting = {}
    for table in EVENTS:
        first = set(map(id, first_rows(getattr(logs, table))))
        waiting[table] = [row for row in getattr(logs, table) if id(row) not in first]
    wrong, ends = [], sorted(day(draw.uniform(13, 20)) for _ in steps)

    for number, (step, is_updated) in enumerate(steps, 2):
        table = draw.choice([*EVENTS, "watches"])
        files = sorted(set((folder / table).iterdir()) - set(wrong))
        held, count = pq.read_table(file := draw.choice(files)).to_pylist(), draw.randrange(200)
        draw.shuffle(waiting[table])
        if step in ("new", "grown"):
            rows, waiting[table] = waiting[table][:count], waiting[table][count:]
            write(
                folder,
                logs,
                table,
                *((number, rows) if step == "new" else (file.stem, rows + held)),
            )
        elif step == "repeated":
            write(folder, logs, table, number, held[:count])
        elif step == "wrong":
            rows = [row | {"user": "u1", "video": "typo"} for row in held[: count // 4]]
            write(folder, logs, table, number, rows)
            wrong.append(folder / table / f"{number}.parquet")
        elif step == "compacted":
            write(folder, logs, table, number, pq.read_table(files).to_pylist())
            for file in files:
                file.unlink()
        else:
            write(folder, logs, step, "0", getattr(logs, step))
        if is_updated:
            assert not update(config, ends[number - 2]).problems

    for file in wrong:
        file.unlink()
    for table, rows in (waiting | {"users": logs.users, "videos": logs.videos}).items():
        write(folder, logs, table, "last" if table in EVENTS else "0", rows)
    assert update(config, END).published
    assert_alike(knowledge(folder / "nextwatch.yaml"), expected)
    assert not update(config, END).published
