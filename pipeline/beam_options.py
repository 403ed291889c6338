"""The options that every Beam job gets."""

from pathlib import Path

from nextwatch.arrays.threads import thread_count
from nextwatch.schemas.config import Config

IN_PROCESS = ["--runner=FnApiRunner", "--direct_num_workers=1", "--direct_running_mode=in_memory"]
"""For the statistics of a small sample. On Python 3.11, a worker cannot import TFDV without TFX."""


def small_job_options(config: Config) -> list[str]:
    """Further ones for a job of many tiny steps, each of which every thread would set up anew."""
    is_ours = not any(option.startswith(("--runner", "--direct_")) for option in config.beam)
    return ["--direct_num_workers=1"] if is_ours else []


def beam_options(config: Config) -> list[str]:
    """Ours, for the options that the config leaves out, and then the config's own."""
    given = {option.partition("=")[0] for option in config.beam}
    defaults = {}
    if "--runner" not in given:
        # DirectRunner would first download Prism. This is the engine behind it, and in its
        # default mode the workers are threads that open no port.
        defaults = {"--runner": "FnApiRunner", "--direct_num_workers": str(thread_count())}
    if "--requirements_file" not in given and "--sdk_container_image" not in given:
        # Without an option that names dependencies, TFX packages itself anew for every job.
        defaults["--requirements_file"] = str(Path(__file__).with_name("no_requirements.txt"))
        defaults["--requirements_cache"] = "skip"
    return [
        f"{name}={value}" for name, value in defaults.items() if name not in given
    ] + config.beam
