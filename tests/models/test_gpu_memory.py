"""What TensorFlow is told to take of a pretend GPU, in processes where it has not started yet."""

import json
import os
import sys
import traceback
from pathlib import Path

import pytest

from tests.commands import python

NOTHING, AS_NEEDED, EVERYTHING = "nothing", "as needed", "everything"


def pretend_gpu():
    """Returns a list that gains what each context and session would take, as it starts."""
    import tensorflow as tf
    from tensorflow.python.eager import context

    own, taken = context.context(), []
    own.list_physical_devices()
    gpu = context.PhysicalDevice("/physical_device:GPU:0", "GPU")
    own._physical_devices.append(gpu)
    own._visible_device_list.append(gpu)
    own._memory_growth_map[gpu] = None

    def note(config):
        seen = config.device_count.get("GPU", 1)
        taken.append(
            (AS_NEEDED if config.gpu_options.allow_growth else EVERYTHING) if seen else NOTHING
        )

    def set_config(options, text, real=context.pywrap_tfe.TFE_ContextOptionsSetConfig):
        note(tf.compat.v1.ConfigProto.FromString(text))
        real(options, tf.compat.v1.ConfigProto(device_count={"GPU": 0}).SerializeToString())

    def session(self, target="", graph=None, config=None, real=tf.compat.v1.Session.__init__):
        note(config or own.config)
        real(self, target, graph, config)

    context.pywrap_tfe.TFE_ContextOptionsSetConfig = set_config
    tf.compat.v1.Session.__init__ = session
    return taken


def uses(config_file, bundle, folder):
    import tensorflow as tf

    from nextwatch.cli.main import app
    from nextwatch.components.transform.component import transform
    from nextwatch.models.training.devices import training_device
    from nextwatch.pipeline import dag, local  # noqa: F401  So that each use need not import them.
    from nextwatch.pipeline.run import new_run
    from nextwatch.pipeline.session import open_session
    from nextwatch.schemas.config_file import load_config
    from nextwatch.serving import Recommender

    def command(*arguments):
        app(list(map(str, arguments)), standalone_mode=False)

    def transform_starts():
        with pytest.raises(ValueError, match="Invalid JSON"):
            transform.test_call(None, None, "", "candidate")
        tf.zeros(1)

    def run_starts(device):
        config = load_config(config_file, [f"device={device}", f"output={folder / device}"])
        inputs = new_run(config, "").inputs
        with open_session(inputs, folder / "log", "") as session:
            next(session.stages(inputs, "publish"))
        transform_starts()

    def after_own_choice():
        tf.config.experimental.set_memory_growth(tf.config.list_physical_devices("GPU")[0], False)
        training_device("auto")

    return {
        "recommend": lambda: command("recommend", bundle, "--user", "u17"),
        "inspect": lambda: command("inspect", config_file, "--transformed"),
        "own use after loading": lambda: (Recommender.load(bundle).warm_up(), tf.zeros(1)),
        "transform alone": transform_starts,
        "run on cpu": lambda: run_starts("cpu"),
        "run on auto": lambda: run_starts("auto"),
        "own choice": after_own_choice,
        "started already": lambda: (tf.zeros(1), training_device("cpu"), training_device("auto")),
    }


def record_uses(config_file, bundle, folder):
    """Each in a fork, which spares importing TensorFlow and TFX again."""
    taken = pretend_gpu()
    for name, use in uses(config_file, bundle, folder).items():
        if not (child := os.fork()):
            try:
                use()
                (folder / f"{name}.json").write_text(json.dumps(list(dict.fromkeys(taken))))
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        os.waitpid(child, 0)


@pytest.fixture(scope="module")
def recorded(cycle_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    process = python(
        "-m",
        "tests.models.test_gpu_memory",
        cycle_run.config_file,
        cycle_run.summary.bundle,
        folder,
    )
    assert (process.returncode, "Traceback" in process.stderr) == (0, False), process.stderr
    return {file.stem: json.loads(file.read_text()) for file in folder.glob("*.json")}


@pytest.mark.parametrize(
    ("use", "taken"),
    [
        ("recommend", [NOTHING]),
        ("inspect", [NOTHING]),
        ("transform alone", [NOTHING]),
        ("run on cpu", [NOTHING]),
        ("run on auto", [AS_NEEDED]),
        ("own use after loading", [NOTHING, EVERYTHING]),
        ("own choice", [EVERYTHING]),
        ("started already", [EVERYTHING]),
    ],
)
def test_only_training_and_the_callers_own_code_take_gpu_memory(recorded, use, taken):
    assert recorded[use] == taken


if __name__ == "__main__":
    record_uses(*map(Path, sys.argv[1:]))
