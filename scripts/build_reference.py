"""Writes the generated pages of the manual. Name modules of scripts/reference to write only theirs.

python scripts/build_reference.py [MODULE ...]
"""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

import reference
from reference.source import ROOT

NOTICE = "<!-- scripts/build_reference.py writes this page. Edit its source, not the page. -->"


def generated_pages(modules: Sequence[str] = ()) -> dict[str, str]:
    """Each generated page's text, by its path in docs/."""
    names = modules or [module.name for module in pkgutil.iter_modules(reference.__path__)]
    writers = [import_module(f"reference.{name}") for name in names]
    return {
        path: f"{text.strip()}\n\n{NOTICE}\n"
        for writer in writers
        if hasattr(writer, "pages")
        for path, text in writer.pages().items()
    }


if __name__ == "__main__":
    for path, text in generated_pages(sys.argv[1:]).items():
        page = ROOT / "docs" / path
        page.parent.mkdir(exist_ok=True)
        page.write_text(text, encoding="utf-8", newline="\n")
