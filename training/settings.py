"""Checking a recipe's tables with pydantic, with one clear message for a wrong key or value."""

import json
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from inspect import signature
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from noise_aware_denoise.errors import DenoiseError

Probability = Annotated[float, Field(ge=0, le=1)]
_CONFIG = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SettingsTable(BaseModel):
    """One table of a recipe. Give limits as `Field(...)`, or as `PositiveInt` and its kin."""

    model_config = _CONFIG


def fill[Filled](cls: type[Filled], table: dict[str, Any], section: str) -> Filled:
    """Build a `SettingsTable` or a dataclass from the table called `section`."""
    refuse_unknown(table, signature(cls).parameters, f"{section}.")
    return checked(table, cls, section)


def checked(value: Any, hint: Any, name: str) -> Any:
    """Return a TOML value as the hinted type."""
    # Strict JSON has TOML's types: a list may fill a tuple, but neither text nor true is a number.
    adapter = TypeAdapter(list[hint], config=_CONFIG)
    try:
        return adapter.validate_json(json.dumps([value], default=str), strict=True)[0]
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join([name, *(part for part in first["loc"] if isinstance(part, str))])
        if first["type"] == "value_error":
            message = f"The recipe's [{name}] table is wrong: {first['ctx']['error']}."
        elif first["msg"].startswith("Input "):
            message = f"{name} {first['msg'].removeprefix('Input ')}, not {first['input']!r}."
        else:
            message = f"{name} is missing or incomplete. {first['msg']}."
        raise DenoiseError(message) from error


def refuse_unknown(given: Iterable[str], known: Collection[str], prefix: str = "") -> None:
    for key in given:
        if key not in known:
            close = get_close_matches(key, known, 1)
            hint = f"Did you mean {prefix}{close[0]}?" if close else f"Known: {', '.join(known)}."
            raise DenoiseError(f"There is no setting {prefix}{key}. {hint}")
