"""Offline HTML pages. Everything is inline, and the page may fetch nothing."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from alloyloop.adapters.figures.style import Figure
from alloyloop.adapters.files import write_atomically


def write_page(path: Path, template: str, **context: Any) -> Path:
    """Fills a template with `context`, writes the HTML to `path`, and returns that path."""
    write_atomically(path, rendered(template, **context).encode(errors="replace"))
    return path


def rendered(template: str, **context: Any) -> str:
    """The HTML of a template, in which all text is escaped."""
    return _templates().get_template(template).render(**context)


@cache
def _templates() -> Environment:
    loader = PackageLoader("alloyloop.adapters")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.globals["plotly"] = _plotly_script
    return pages


@cache
def _plotly_script() -> Markup:
    """The source of plotly.js, for a page to hold inline."""
    return Markup(get_plotlyjs())


def write_figures(path: Path, title: str, figures: Sequence[Figure]) -> Path:
    """Writes an offline HTML page that shows only these figures, and returns its path."""
    return write_page(path, "figures.html", title=title, figures=figures)
