"""One network's latest examples, with the run that made them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from nextwatch.arrays.ids import shard_of
from nextwatch.bundles.output import Output, resolve_link
from nextwatch.components.examples.layout import shard_file, split_files
from nextwatch.errors import InputError
from nextwatch.features.log_store import LogStore
from nextwatch.logs.catalogue import Catalogue
from nextwatch.models.network import Network
from nextwatch.models.networks import NETWORKS
from nextwatch.runs.history import past_runs
from nextwatch.schemas.config import Config
from nextwatch.schemas.config_file import load_config
from nextwatch.schemas.features import ExampleSpec
from nextwatch.schemas.summary import RunRecord, Window


@dataclass(frozen=True)
class Examples:
    config: Config
    stage: str

    @classmethod
    def of(cls, config_file: Path, overrides: Sequence[str], stage: str) -> "Examples":
        examples = cls(load_config(config_file, overrides), stage)
        if not split_files(examples.folder, "train"):
            raise InputError(
                f"{examples.output.examples(stage)}: no {stage} examples yet; "
                f"`nextwatch run {config_file} --until examples` makes them from "
                + " and ".join(examples.network.tables)
            )
        return examples

    @property
    def network(self) -> Network:
        return NETWORKS[self.stage]

    @property
    def output(self) -> Output:
        return Output(self.config.output)

    @cached_property
    def folder(self) -> Path:
        return resolve_link(self.output.examples(self.stage))

    @cached_property
    def graph(self) -> Path:
        """TF-Transform's."""
        return resolve_link(self.output.transform(self.stage))

    @cached_property
    def window(self) -> Window:
        return Window.read(self._run[1]["Split"])

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.read(self.folder)

    @cached_property
    def store(self) -> LogStore:
        """The logs that they were made from, with that run's settings."""
        config, made = self._run
        return LogStore(made["Ingest"], config, self.window.as_of, start=self.window.start)

    @cached_property
    def _run(self) -> tuple[Config, dict[str, Path]]:
        """Its settings, and each stage's output under this folder, which may have been moved."""
        for run in reversed(past_runs(self.output)):
            outputs = {stage.name: stage.output for stage in run.stages if stage.outputs}
            made = {n: self.output.relocated(own) for n, own in outputs.items()}
            if made.get(f"{self.stage.title()}Examples", Path()).name == self.folder.name:
                return RunRecord.read(run.folder).inputs.config, made
        raise InputError(f"{self.output.runs}: the run that made these examples is gone")

    @cached_property
    def spec(self) -> ExampleSpec:
        return self.network.spec(self.store.config)

    @property
    def settings(self) -> Config:
        return self._run[0]

    def shard_of(self, user: str) -> int:
        return int(shard_of(pa.array([user]), self.store.summary.shards)[0])

    def files(self, split: str, user: str | None = None) -> list[Path]:
        """For one user, only the shard that can hold them."""
        shards = range(self.store.summary.shards) if user is None else [self.shard_of(user)]
        return [shard_file(self.folder, split, shard) for shard in shards]

    def titles(self, videos: list[str]) -> list[str | None]:
        return list(self.catalogue.titles(pa.array(videos, pa.string())).to_pylist())
