"""`nextwatch.train`: the pipeline as one Python call."""

import random
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nextwatch.errors import RefusedError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.pipeline.run import run_pipeline
from nextwatch.schemas.config_file import checked_config, read_settings
from nextwatch.schemas.settings import TABLES
from nextwatch.storage.files import to_path
from nextwatch.tools.memory_tables import is_table, on_disk

if TYPE_CHECKING:
    from nextwatch.serving.recommender import Recommender


def train(
    config: Any = None, *, as_of: datetime | str | None = None, **settings: Any
) -> "Recommender":
    """Runs the pipeline that `nextwatch run` does, and loads the bundle that it made.

    Args:
        config: The path of a YAML config, or else the table of watches.
        as_of: The exclusive end of the data. By default, just after the last event.
        **settings: The keys of a config, which win over the file's, such as `output="out"` or
            `split={"holdout": "2d"}`. `watches`, `impressions`, `searches`, `users` and `videos`
            may each be a pandas, Polars or Arrow table. A column that is named after its key,
            such as `user`, `video` or `time`, needs no mapping. For others, give the table as
            `data` beside them: `watches={"data": frame, "user": "viewer_id"}`.

    Returns:
        A recommender with the run's `summary`. A notebook shows it as the run's report.

    Raises:
        InputError: A setting or the data is wrong. The message names the key or column.
        RefusedError: The logs look broken, or the gate turned the model down.

    Example:
        >>> import nextwatch, pandas
        >>> watches = pandas.read_parquet("logs/watches")
        >>> columns = {"user": "user_id", "video": "video_id", "time": "started_at"}
        >>> recommender = nextwatch.train(watches={"data": watches, **columns}, output="trial")
        >>> len(recommender.recommend(user="u17", k=3))
        3
    """
    given: dict[str, Any] = {}
    folder, origin = Path.cwd(), "train"
    if isinstance(config, str | PathLike):
        given, folder, origin = (
            read_settings(Path(config)),
            Path(config).absolute().parent,
            str(config),
        )
    elif config is not None:
        settings = {"watches": config} | settings
    if "output" in settings:
        settings["output"] = to_path(settings["output"], Path.cwd())
    for key, value in settings.items():
        value = {"data": value} if key in TABLES and is_table(value) else value
        both = isinstance(value, Mapping) and isinstance(given.get(key), Mapping)
        given[key] = {**given[key], **value} if both else value

    with ExitStack() as stack:
        stack.enter_context(_as_it_was())
        output = to_path(given.get("output", "out"), folder)
        for name in TABLES:
            if isinstance(section := given.get(name), Mapping) and "data" in section:
                given[name] = stack.enter_context(on_disk(name, section, output))
        summary = run_pipeline(checked_config(given, folder, origin), str(as_of or ""))
        if not summary.bundle:
            raise RefusedError(f"{summary.refusal}. The report is in {summary.folder}")
        with libraries_logging_to(None):
            from nextwatch.serving.recommender import Recommender

            recommender = Recommender.load(summary.bundle)
    recommender.summary = summary
    return recommender


@contextmanager
def _as_it_was() -> Iterator[None]:
    """Keras seeds the global generators, and the libraries add filters of warnings as they load."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with warnings.catch_warnings():
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
