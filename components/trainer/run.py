"""The entry point of the stock Trainer component, and the layout of its Model artifact."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tfx.components.trainer.fn_args_utils import FnArgs

from nextwatch.components.trainer.tensorboard import write_curves
from nextwatch.components.trainer.training import Trained, Training
from nextwatch.components.trainer.warm_start import save_state
from nextwatch.models.candidate_model import CandidateModel
from nextwatch.schemas.config import Config
from nextwatch.schemas.features import VIDEO_SPACE, example_spec
from nextwatch.serving.video_vectors import write_video_vectors

SAVED_MODEL_FOLDER = "Format-Serving"
USER_VECTORS_FILE = "user_vectors.npy"
"""A sample of real ones, with which the index measures its recall."""
_USER_VECTORS = 500


def run_fn(args: FnArgs) -> None:
    config = Config.model_validate_json(args.custom_config["settings"])
    spec = example_spec(args.custom_config["stage"], config)
    folder = Path(args.serving_model_dir).parent
    files = sorted(Path(args.train_files[0]).parent.iterdir())
    with TemporaryDirectory(dir=folder) as scratch:
        training = Training(spec, files, Path(args.transform_graph_path), Path(scratch))
        trained = training.train(config, Path(args.base_model).parent if args.base_model else None)
        trained.module.save(folder / SAVED_MODEL_FOLDER)
        trained.summary.write(folder)
        write_curves(args.model_run_dir, trained.summary.checks)
        _save_vectors(folder, training, trained)


def _save_vectors(folder: Path, training: Training, trained: Trained) -> None:
    stepper = trained.fitting.stepper
    if not isinstance(model := stepper.model, CandidateModel):
        return
    write_video_vectors(folder, trained.ids[VIDEO_SPACE], model.video_vectors())
    save_state(folder, stepper, trained.ids)
    # The newest examples, since their age is nearest to a request's.
    newest = trained.fitting.newest(min(1, _USER_VECTORS / len(training.examples)))
    sample = training.examples.subset(newest & (newest.cumsum() <= _USER_VECTORS))
    np.save(folder / USER_VECTORS_FILE, model.outputs(model.inputs(sample))["user_vector"])
