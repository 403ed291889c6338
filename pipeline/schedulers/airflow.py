"""The pipeline as an Airflow 3 DAG of commands, so that Airflow needs nothing of ours."""

import re
import sys
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextwatch.logs.preflight import usable
from nextwatch.pipeline.dag import build_pipeline
from nextwatch.schemas.config import Config
from nextwatch.schemas.stages import REPORT
from nextwatch.schemas.time import SECOND


def write_dag(
    config: Config, config_file: Path, overrides: list[str], file: Path, schedule: str
) -> None:
    templates = Environment(
        loader=PackageLoader("nextwatch.pipeline.schedulers", "."),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    templates.filters["python"] = repr
    settings = [word for override in overrides for word in ("--set", override)]
    interval = config.serving.update_interval
    source = templates.get_template("airflow_dag.py.jinja").render(
        name=re.sub(r"\W", "_", file.stem.removesuffix("_dag")),
        command=[sys.executable, "-m", "nextwatch", "stage", str(config_file.absolute())],
        update_seconds=interval and interval / SECOND,
        settings=settings,
        stages=[stage.id for stage in build_pipeline(usable(config, empty={})).components],
        report=REPORT,
        schedule=schedule,
    )
    file.write_text(source, encoding="utf-8")
