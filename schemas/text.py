"""Text as callers give it."""

from collections.abc import Mapping

from nextwatch.errors import InputError


def utf8(text: str, argument: str) -> str:
    """Python keeps undecodable bytes as lone surrogates, which Arrow and TensorFlow refuse."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(
            f"{argument}: {text!r} is not valid UTF-8. Convert it from the encoding that it came "
            "in, as with `iconv -t UTF-8`; for a path, rename the file or folder"
        ) from None
    return text


def check_utf8(arguments: Mapping[str, str | list[str] | None]) -> None:
    """For a command's arguments, by the names that the user typed."""
    for argument, given in arguments.items():
        for text in [given] if isinstance(given, str) else given or ():
            utf8(text, argument)
