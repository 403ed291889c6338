import os

import pytest

from nextwatch.storage.privacy import umask_for


@pytest.mark.parametrize(
    ("file", "folder", "umask"),
    [
        (0o644, 0o755, 0),
        (0o640, 0o755, 0o007),
        (0o600, 0o755, 0o077),
        (0o604, 0o755, 0o077),
        (0o644, 0o750, 0o007),
        (0o644, 0o700, 0o077),
    ],
)
def test_the_output_is_as_closed_as_the_most_closed_step_to_the_logs(tmp_path, file, folder, umask):
    (log := tmp_path / "logs" / "watches.csv").parent.mkdir()
    log.touch()
    log.chmod(file)
    log.parent.chmod(folder)
    assert umask_for([log], tmp_path / "out") == umask


def test_another_group_than_the_logs_gets_nothing(tmp_path, monkeypatch):
    (log := tmp_path / "watches.csv").touch()
    log.chmod(0o640)
    monkeypatch.setattr(os, "getegid", lambda: log.stat().st_gid + 1)
    assert umask_for([log], tmp_path / "out") == 0o077
