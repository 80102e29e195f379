"""The package's knowledge folder. It is part of the build, as the code is, and never changes."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

FOLDER = files("alloyloop") / "knowledge"


@cache
def tables(kind: str) -> list[dict[str, Any]]:
    """The contents of each TOML file in one subfolder, such as `laws`, in the order of names."""
    paths = sorted((FOLDER / kind).iterdir(), key=lambda file: file.name)
    return [tomllib.loads(file.read_text("utf-8")) for file in paths if file.name.endswith(".toml")]
