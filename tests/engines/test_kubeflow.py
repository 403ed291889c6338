"""The compiled spec, and its container commands run here in order. No cluster is involved."""

import json
import multiprocessing
from graphlib import TopologicalSorter

import pytest
import yaml
from google.protobuf import json_format
from kfp import components
from kfp.pipeline_spec import pipeline_spec_pb2

from nextwatch.pipeline.simulator import Service, simulate
from nextwatch.schemas.stages import STAGES
from nextwatch.serving import Recommender
from tests.commands import as_program, nextwatch

AS_OF = "2026-03-06T00:00:00+00:00"


@pytest.fixture(scope="module")
def spec_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubeflow")
    config_file = simulate(Service(users=300, videos=100, days=6, watches_per_user=12), folder)
    options = ["--image", "registry.example/nextwatch:1", "--accelerator", "NVIDIA_L4"]
    options += [
        "--set",
        "gate.enabled=false",
        "--set",
        "device=cpu",
        "--set",
        "serving.update_every=1h",
    ]
    process = nextwatch("compile", config_file, *options, "--out", folder / "pipeline.yaml")
    assert process.returncode == 0, process.stderr
    return folder / "pipeline.yaml"


@pytest.fixture(scope="module")
def spec(spec_file):
    return yaml.safe_load(spec_file.read_text())


def test_the_spec_fits_kfps_schema(spec, spec_file):
    json_format.ParseDict(spec, pipeline_spec_pb2.PipelineSpec())
    deployment = pipeline_spec_pb2.PipelineDeploymentConfig()
    json_format.ParseDict(spec["deploymentSpec"], deployment)
    assert list(components.load_component_from_file(spec_file).component_spec.inputs) == ["as_of"]
    containers = {name: own.container for name, own in deployment.executors.items()}
    assert {own.image for own in containers.values()} == {"registry.example/nextwatch:1"}
    with_gpu = [name for name, own in containers.items() if own.resources.HasField("accelerator")]
    assert [name.endswith("Trainer_executor") for name in with_gpu] == [True] * 3


def test_trainers_that_are_given_a_gpu_insist_on_it(spec_file):
    config_file, out = spec_file.with_name("nextwatch.yaml"), spec_file.with_name("gpu.yaml")
    nextwatch("compile", config_file, "--accelerator", "NVIDIA_L4", "--out", out)
    task = yaml.safe_load(out.read_text())["root"]["dag"]["tasks"]["CandidateTrainer"]
    custom = task["inputs"]["parameters"]["custom_config"]["runtimeValue"]["constant"]
    assert json.loads(json.loads(custom)["settings"])["device"] == "gpu"


def test_nothing_is_cached_since_the_engine_cannot_see_the_files_change(spec):
    tasks = spec["root"]["dag"]["tasks"].values()
    assert not any(task.get("cachingOptions", {}).get("enableCache") for task in tasks)


def test_the_containers_commands_publish_a_bundle(spec, spec_file):
    tasks, made = spec["root"]["dag"]["tasks"], {}
    after = {name: task.get("dependentTasks", []) for name, task in tasks.items()}
    order = list(TopologicalSorter(after).static_order())
    assert order == list(STAGES[:-1])
    for name in order:
        made[name] = run_task(spec, tasks[name], made, spec_file.parent / "root" / name)
    recommender = Recommender.load(spec_file.parent / "out" / "current")
    assert recommender.manifest.as_of.isoformat() == AS_OF
    assert recommender.manifest.has_ranker
    assert len(recommender.recommend("u1")) == 10

    hourly = yaml.safe_load(spec_file.with_name("pipeline-update.yaml").read_text())
    run_task(
        hourly, hourly["root"]["dag"]["tasks"]["Update"], {}, spec_file.parent / "root" / "Update"
    )
    updated = Recommender.load(spec_file.parent / "out" / "current").manifest
    assert updated.version == f"{recommender.manifest.version}.1"
    assert updated.as_of > recommender.manifest.as_of


def run_task(spec, task, made, folder):
    """Does what the engine does around a container. Gives the artifacts that it made."""
    component = spec["components"][task["componentRef"]["name"]]
    container = spec["deploymentSpec"]["executors"][component["executorLabel"]]["container"]
    parameters = {
        name: AS_OF if "componentInputParameter" in given else given["runtimeValue"]["constant"]
        for name, given in task["inputs"].get("parameters", {}).items()
    }
    inputs = {
        name: made[source["producerTask"]][source["outputArtifactKey"]]
        for name, given in task["inputs"].get("artifacts", {}).items()
        if (source := given["taskOutputArtifact"])
    }
    outputs = {
        name: {"artifacts": [{"name": str(folder / name), "uri": str(folder / name), "type": kind}]}
        for name, own in component.get("outputDefinitions", {}).get("artifacts", {}).items()
        if (kind := own["artifactType"])
    }
    result = folder / "executor_output.json"
    invocation = {
        "inputs": {"parameterValues": parameters, "artifacts": inputs},
        "outputs": {"artifacts": outputs, "outputFile": str(result)},
    }
    arguments = [json.dumps(invocation) if own == "{{$}}" else own for own in container["args"]]
    *python, module = container["command"]
    assert python == ["python", "-m"]
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload([module])  # Which spares each container importing TFX.
    (process := forks.Process(target=as_program, args=(module, arguments))).start()
    process.join()
    assert process.exitcode == 0
    for name, reported in json.loads(result.read_text()).get("artifacts", {}).items():
        outputs[name]["artifacts"][0]["metadata"] = reported["artifacts"][0].get("metadata", {})
    return outputs
