import csv

from nextwatch.schemas.config_file import load_config
from nextwatch.tools.ablation import experiments
from nextwatch.tools.ablation.experiments import variants

QUICKLY = ("--set", "candidate.epochs=1", "--set", "ranker.epochs=1")


def of(experiment, config):
    return [variant for variant in variants(config) if variant.experiment == experiment]


def test_the_paper_preset_gives_the_papers_own_sizes(service_run):
    config = load_config(service_run.config_file, ["preset=paper"])
    depths = list(dict.fromkeys(variant.name for variant in of(experiments.DEPTH, config)))
    assert depths == ["no hidden layer", "256", "512-256", "1024-512-256", "2048-1024-512-256"]
    assert [variant.name for variant in of(experiments.RANKER_LAYERS, config)] == [
        *("no hidden layer", "256", "512", "1024", "512-256", "1024-512", "1024-512-256")
    ]


def test_feature_sets_grow_by_the_signals_that_the_logs_have(service_run, cycle_run):
    def left_out(run):
        return {v.series: v.network["without"] for v in of(experiments.DEPTH, run.config)}

    sets = left_out(service_run)
    assert list(sets) == ["watches", "+ searches", "+ example age", "all features"]
    assert sets["watches"] == ["searches", "example_age", *sets["+ example age"]]
    assert left_out(cycle_run) == {"watches": ["example_age"], "+ example age": []}
    assert not of(experiments.RANKER_LAYERS, cycle_run.config)


def test_ablate_writes_tables_and_plots_and_repeats_no_training(service_run, command):
    only = ("--only", "example age", "--only", "softmax", "--only", "configured")
    arguments = ("ablate", service_run.config_file, "--seeds", 2, *only, *QUICKLY)
    assert "±" in command(*arguments)
    folder = service_run.output.ablations
    first = (folder / "results.csv").read_text()
    rows = list(csv.DictReader(first.splitlines()))
    assert len({row["value"] for row in rows}) == len(rows) == 6 * 2
    assert (folder / "example-age.png").read_bytes().startswith(b"\x89PNG")
    assert service_run.output.current.resolve() == service_run.summary.bundle

    command(*arguments)
    assert (folder / "results.csv").read_text() == first  # Even the speeds.


def test_an_unknown_experiment_lists_the_known(service_run, command):
    assert "Pooling" in command("ablate", service_run.config_file, "--only", "nothing", status=2)
