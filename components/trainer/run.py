"""The entry point of the stock Trainer component."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from tfx.components.trainer.fn_args_utils import FnArgs

from nextwatch.components.tfx_storage import register_buckets
from nextwatch.components.trainer.layout import SAVED_MODEL_FOLDER, STATE_FOLDER, USER_VECTORS_FILE
from nextwatch.components.trainer.network_trainer import NetworkTrainer, Trained
from nextwatch.components.trainer.tensorboard import write_curves
from nextwatch.components.trainer.warm_start import find_warm_start
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.candidate.content import Content, without_vectors
from nextwatch.models.candidate.model import CandidateModel
from nextwatch.models.candidate.video_vectors import write_video_vectors
from nextwatch.models.networks import NETWORKS
from nextwatch.models.training.devices import training_device
from nextwatch.models.training.state import save_state
from nextwatch.schemas.features import VIDEO_SPACE
from nextwatch.schemas.manifest import CONTENT_FOLDER
from nextwatch.schemas.sections import Candidate
from nextwatch.schemas.settings import CandidateTrainerSettings, TrainerSettings
from nextwatch.schemas.summary import BundleReference, ExamplesSummary
from nextwatch.storage.files import local_for_reading, local_for_writing, to_path

_USER_VECTORS = 500


def run_fn(args: FnArgs) -> None:
    register_buckets()
    network = NETWORKS[args.custom_config["network"]]
    config = network.trainer_settings.model_validate_json(args.custom_config["settings"])
    training_device(config.device)  # Before anything else starts TensorFlow.
    base = to_path(args.base_model).parent
    with ExitStack() as stack:
        examples = stack.enter_context(
            local_for_reading(to_path(args.train_files[0]).parent.parent)
        )
        graph = stack.enter_context(local_for_reading(to_path(args.transform_graph_path)))
        folder = stack.enter_context(local_for_writing(to_path(args.serving_model_dir).parent))
        folder.mkdir(exist_ok=True)
        scratch = Path(stack.enter_context(TemporaryDirectory(dir=folder)))
        training = NetworkTrainer(network, network.spec(config), examples, graph, scratch)
        if args.custom_config["refresh"]:
            state = stack.enter_context(local_for_reading(base / STATE_FOLDER))
            trained = training.refresh(config, state)
        else:
            warm = find_warm_start(
                network, config, training.window, BundleReference.read(base).folder
            )
            trained = training.train(config, warm)
        _save(folder, training, trained, config)
        curves = stack.enter_context(local_for_writing(to_path(args.model_run_dir)))
        write_curves(os.fspath(curves), trained.summary.checks)


def _save(
    folder: Path, training: NetworkTrainer, trained: Trained, config: TrainerSettings
) -> None:
    trained.module.save(folder / SAVED_MODEL_FOLDER)
    trained.summary.write(folder)
    save_state(folder / STATE_FOLDER, trained.model, trained.ids, trained.summary)
    if not isinstance(model := trained.model, CandidateModel):
        return
    _save_vectors(folder, training, model, config.require(CandidateTrainerSettings).candidate)
    # The newest examples, since their age is nearest to a request's.
    newest = trained.loop.newest(min(1, _USER_VECTORS / len(training.examples)))
    sample = training.examples.subset(newest & (newest.cumsum() <= _USER_VECTORS))
    np.save(folder / USER_VECTORS_FILE, model.outputs(model.inputs(sample))["user_vector"])


def _save_vectors(
    folder: Path, training: NetworkTrainer, model: CandidateModel, settings: Candidate
) -> None:
    """Those that were trained, and after them those of the catalogue's other videos."""
    videos, taste = training.vocabularies[VIDEO_SPACE], model.taste_columns()
    vectors, catalogue = model.video_vectors()[: len(videos)], Catalogue.read(training.folder)
    watches = np.bincount(training.targets["label"], minlength=len(videos) + 1)[1:]
    fit = partial(Content.fit, catalogue, videos, vectors[:, : taste.stop], watches)
    if settings.descriptors and (content := fit(titles=settings.titles)):
        (content := content.with_fixed(model.unwatched_popularity())).write(folder / CONTENT_FOLDER)
        others = without_vectors(catalogue, videos, ExamplesSummary.read(training.folder).end)
        videos = pa.concat_arrays([videos, others := others[: settings.vocabulary]])
        vectors = np.vstack([vectors, content.vectors(catalogue, others)])
    write_video_vectors(folder, videos, vectors, taste)
