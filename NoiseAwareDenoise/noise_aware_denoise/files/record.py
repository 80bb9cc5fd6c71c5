"""The line by which every output says how it was made."""

import re

from .. import __version__

PROGRAM = "NoiseAwareDenoise"
_RECORD = re.compile(rf"Denoised by {PROGRAM} [ -~]*")


def describe_run(model: str, **settings: object) -> str:
    """One line of ASCII with the version, the model and the settings, and no scan's path."""
    pairs = [f"{name.replace('_', '-')}={value}" for name, value in settings.items()]
    return as_record(f"model={model} {' '.join(pairs)}")


def as_record(text: str) -> str:
    """Any description as a record: it names the program, and cannot break out of a header."""
    line = re.sub(r"[^ -~]|\\", "_", text.strip())
    return line if _RECORD.match(line) else f"Denoised by {PROGRAM} {__version__}: {line}".strip()


def find_record(text: object) -> str:
    """The record within a header's text or bytes, or "" if it has none."""
    match = _RECORD.search(text.decode("latin-1") if isinstance(text, bytes) else str(text))
    return match.group().strip() if match else ""
