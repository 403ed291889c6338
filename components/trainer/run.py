"""The entry point of the stock Trainer component."""

import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tfx.components.trainer.fn_args_utils import FnArgs

from nextwatch.components.tfx_storage import register_buckets
from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER, STATE_FOLDER, USER_VECTORS_FILE
from nextwatch.components.trainer.state import save_state
from nextwatch.components.trainer.tensorboard import write_curves
from nextwatch.components.trainer.training import Trained, Training
from nextwatch.components.trainer.warm_start import find_warm_start
from nextwatch.models.candidate_model import CandidateModel
from nextwatch.models.devices import training_devices
from nextwatch.schemas.features import VIDEO_SPACE, example_spec
from nextwatch.schemas.settings import TRAINER_SETTINGS
from nextwatch.schemas.storage import drafted, fetched, place
from nextwatch.serving.video_vectors import write_video_vectors

_USER_VECTORS = 500


def run_fn(args: FnArgs) -> None:
    register_buckets()
    stage = args.custom_config["stage"]
    config = TRAINER_SETTINGS[stage].model_validate_json(args.custom_config["settings"])
    training_devices(config.device)  # Before anything else starts TensorFlow.
    spec = example_spec(stage, config)
    with ExitStack() as stack:
        examples = stack.enter_context(fetched(place(args.train_files[0]).parent.parent))
        graph = stack.enter_context(fetched(place(args.transform_graph_path)))
        folder = stack.enter_context(drafted(place(args.serving_model_dir).parent))
        folder.mkdir(exist_ok=True)
        scratch = Path(stack.enter_context(TemporaryDirectory(dir=folder)))
        training = Training(spec, examples, graph, scratch)
        if args.base_model:
            state = stack.enter_context(fetched(place(args.base_model).parent / STATE_FOLDER))
            trained = training.refresh(config, state)
        else:
            trained = training.train(config, find_warm_start(spec, config, training.window))
        _save(folder, training, trained)
        curves = stack.enter_context(drafted(place(args.model_run_dir)))
        write_curves(os.fspath(curves), trained.summary.checks)


def _save(folder: Path, training: Training, trained: Trained) -> None:
    stepper = trained.fitting.stepper
    trained.module.save(folder / SAVED_MODEL_FOLDER)
    trained.summary.write(folder)
    save_state(folder / STATE_FOLDER, stepper, trained.ids, trained.summary)
    if not isinstance(model := stepper.model, CandidateModel):
        return
    write_video_vectors(
        folder, trained.ids[VIDEO_SPACE], model.video_vectors(), model.taste_columns()
    )
    # The newest examples, since their age is nearest to a request's.
    newest = trained.fitting.newest(min(1, _USER_VECTORS / len(training.examples)))
    sample = training.examples.subset(newest & (newest.cumsum() <= _USER_VECTORS))
    np.save(folder / USER_VECTORS_FILE, model.outputs(model.inputs(sample))["user_vector"])
