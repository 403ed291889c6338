import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from nextwatch.cli.commands.options import ConfigFile, Overrides
from nextwatch.errors import InputError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.schemas.config_file import load_config


def compile(
    config_file: ConfigFile,
    to: Annotated[
        Literal["kubeflow", "airflow"],
        typer.Option(help="Kubeflow's spec is also that of Vertex Pipelines."),
    ] = "kubeflow",
    out: Annotated[
        Path | None, typer.Option(help="By default pipeline.yaml, or nextwatch_dag.py.")
    ] = None,
    image: Annotated[str, typer.Option(help="Kubeflow: the Dockerfile's image.")] = "nextwatch",
    accelerator: Annotated[
        str | None, typer.Option(help="Kubeflow: the trainers' GPU, such as NVIDIA_L4.")
    ] = None,
    schedule: Annotated[str, typer.Option(help="Airflow: when to run, in UTC.")] = "0 3 * * *",
    overrides: Overrides = None,
) -> None:
    """Write the pipeline for a scheduler."""
    config = load_config(config_file, overrides or ())
    if accelerator and to == "kubeflow" and config.device == "auto":
        # A trainer that cannot find the GPU it is billed for should say so.
        config = config.model_copy(update={"device": "gpu"})
    out = out or Path("pipeline.yaml" if to == "kubeflow" else "nextwatch_dag.py")
    endings = (".yaml", ".yml", ".json") if to == "kubeflow" else (".py",)
    if out.suffix not in endings or not out.parent.is_dir():
        raise InputError(
            f"--out {out}: expected a {' or '.join(endings)} file in a folder that exists"
        )
    beside = out.with_stem(f"{out.stem}-update")
    if config_file.resolve() in (out.resolve(), beside.resolve()):
        raise InputError(f"{config_file} is the config itself; name another file with --out")
    with libraries_logging_to(None):
        if to == "kubeflow":
            from nextwatch.pipeline.schedulers.kubeflow import write_spec, write_update_spec

            write_spec(config, out, image, accelerator)
            if config.serving.update_interval:
                write_update_spec(config, beside, image)
        else:
            from nextwatch.pipeline.schedulers.airflow import write_dag

            write_dag(config, config_file, overrides or [], out, schedule)
    print(f"Wrote {out}")
    if not config.serving.update_interval:
        print("To schedule updates too, set serving.update_every, as in 1h.", file=sys.stderr)
    elif to == "kubeflow":
        print(f"Wrote {beside}, to be run every {config.serving.update_every}")
