"""Every request of a run, a rollback and a prune fails in turn. It is too slow for `make test`."""

from nextwatch.runs.history import past_runs
from nextwatch.schemas.stages import STAGES
from nextwatch.storage.files import copy, to_path
from tests.nights import Nights, date
from tests.s3 import each_request_failing, local_s3


def test_any_request_that_fails_is_an_error_or_changes_nothing(tmp_path):
    """A stage at a time, so that no attempt repeats the stages before it."""
    with local_s3() as server:
        service = Nights.of(tmp_path, days=4, output="s3://bucket/out", shards=1)
        copy(tmp_path / "watches", to_path("s3://bucket/watches"))
        settings = service.config_file.read_text()
        service.config_file.write_text(
            settings.replace("path: watches", "path: s3://bucket/watches")
        )
        first, options = service.run(3), ("--as-of", date(4))
        for stage in (own for own in STAGES if not own.startswith(("Ranker", "VideoStats"))):
            arguments = ("stage", service.config_file, stage, *options)
            print(stage, each_request_failing(server, *arguments, restore=False))
            options = ("--run", past_runs(service.output)[-1].id)
        assert service.live != first.bundle.name
        for name, *options in (["rollback"], ["prune", "--keep", 1]):
            print(name, each_request_failing(server, name, service.config_file, *options))
