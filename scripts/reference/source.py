"""The package's names and docstrings, read from its source, and their form as Markdown."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]


@cache
def package() -> griffe.Module:
    """The whole package. `package()["domain.spec.campaign.Spec"]` is one of its objects."""
    return griffe.load("alloyloop", search_paths=[ROOT / "src"], docstring_parser="google")


def field_text(model: type, name: str) -> str:
    """The docstring under a field of this class or of its bases. It is empty if there is none."""
    for base in model.__mro__:
        if base.__module__.startswith("alloyloop."):
            owner = package()[f"{base.__module__.removeprefix('alloyloop.')}.{base.__qualname__}"]
            if name in owner.members and owner[name].docstring:
                return owner[name].docstring.value
    return ""


def one_line(text: str) -> str:
    """The text without its line breaks, as a table's cell or an item of a list needs it."""
    return " ".join(text.split())


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table. A bar in a cell stays text."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([re.sub(r"\|", r"\\|", one_line(cell)) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
