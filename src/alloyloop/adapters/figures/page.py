"""Offline HTML pages. Everything is inline, and the page may fetch nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from alloyloop.adapters.figures.style import Figure
from alloyloop.adapters.files import write_atomically


def write_page(path: Path, template: str, **context: Any) -> Path:
    loader = PackageLoader("alloyloop.adapters")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = pages.get_template(template).render(plotly=Markup(get_plotlyjs()), **context)
    write_atomically(path, page.encode(errors="replace"))
    return path


def write_figures(path: Path, title: str, figures: Sequence[Figure]) -> Path:
    return write_page(path, "figures.html", title=title, figures=figures)
