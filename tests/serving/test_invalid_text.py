"""Text that is not UTF-8 is refused by the name of its argument."""

import pytest

from nextwatch.errors import InputError
from nextwatch.serving import Recommender

BAD = b"Jos\xe9".decode(errors="surrogateescape")
"""As Python hands over an argument in Latin-1."""


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        *(
            (["recommend", "bundle", option, BAD], option)
            for option in (
                "--user",
                "--history",
                "--similar",
                "--allow",
                "--block",
                "--out",
                "--beam",
            )
        ),
        (["recommend", BAD, "--all"], "BUNDLE"),
        *((["inspect", "my.yaml", own, BAD], own) for own in ("--user", "--out", "--set")),
    ],
)
def test_on_the_command_line(command, arguments, named):
    assert command(*arguments, status=2).startswith(f"Error: {named}: {BAD!r} is not valid UTF-8")


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *((own, BAD) for own in ("user", "seed_video")),
        *((own, ["v3", BAD]) for own in ("history", "searches", "impressions", "allow", "block")),
        ("candidates", [BAD]),
        ("candidates", [{"video": "v3", "source": BAD}]),
        ("context", {"device": BAD}),
    ],
)
def test_in_python(service, argument, value):
    with pytest.raises(InputError, match=f"^{argument}: .* not valid UTF-8. Convert"):
        service.recommend(**{argument: value})


def test_in_the_other_calls(service):
    for call in (service.similar, service.watched, Recommender.load):
        with pytest.raises(InputError, match="not valid UTF-8"):
            call(BAD)


def test_other_scripts_pass(service):
    assert service.recommend("José", ["動画"])[0]["user"] == "José"
