"""The command that shows what alloyloop knows before any result."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from alloyloop import Command
from alloyloop.cli.app import AsJson, app
from alloyloop.cli.terminal import out, plain, say_next, show, show_json

if TYPE_CHECKING:
    from alloyloop import KnowledgeHeading

_KINDS = ("families", "grades", "laws", "models", "properties")
_EXAMPLES = 3
_NAME = "A name, a formula, or one of: " + ", ".join(_KINDS) + "."


@app.command(rich_help_panel="Plan ahead")
def knowledge(
    name: Annotated[list[str] | None, typer.Argument(metavar="[NAME]", help=_NAME)] = None,
    as_json: AsJson = False,
) -> None:
    """List the shipped families, grades, laws and models, or show one of them.

    It needs no campaign. Without a NAME, it gives an overview on one screen. With one, it shows
    this:

    - For a family, like `stainless`: its grades, and the ranges, rules and treatments of each of
      its systems, with their source.
    - For a grade, like `IN718` or `6061-T6`: its nominal composition, other names and usual
      treatment.
    - For a law, like `Ms`: its formula, inputs, range of validity, error, source and licence.
    - For a formula, like `"CE <= 0.45"`: each law that it names.
    - For a fitted model, like `copper_hardness`: its source, licence, range of validity, inputs and
      held-out error.
    - For a property, like `hardness` or `UTS`: the laws and models that predict it, and its
      plausible ranges.
    - For `families`, `grades`, `laws`, `models` or `properties`: all of that kind.

    Letter case does not matter, and aliases count. If several things have the name, all are shown.
    An unknown name is refused, with the nearest ones.
    """
    from alloyloop import find_knowledge, list_knowledge

    text = " ".join(name or ()).strip()
    if text and text.casefold() not in _KINDS:
        entries = find_knowledge(text)
        if as_json:
            return show_json(entries)
        for position, entry in enumerate(entries):
            about = "" if entry["kind"] in ("family", "grade") else f": {entry['title']}"
            gap = "\n" if position else ""
            _show_pairs(f"{gap}{entry['name']}, a {entry['kind']}{about}", entry["facts"])
        return None
    headings = list_knowledge(text or None)
    if as_json:
        return show_json(headings)
    if text:
        _show_pairs(text.capitalize(), {heading["name"]: heading["title"] for heading in headings})
    else:
        _show_overview(headings)
    return say_next(f"{Command('knowledge', 'NAME')}, or: {', '.join(_KINDS)}")


def _show_overview(headings: "list[KnowledgeHeading]") -> None:
    """Prints the families with some of their grades, the laws, and the count of models."""
    names: dict[str, list[str]] = defaultdict(list)
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for heading in headings:
        names[heading["kind"]].append(heading["name"])
        groups[heading["kind"], heading["group"]].append(heading["name"])
    _show_pairs(
        f"{len(names['family'])} families, with {len(names['grade'])} grades",
        {family: _examples(groups["grade", family]) for family in names["family"]},
    )
    show(f"{len(names['law'])} laws, which formulas can name", "bold")
    _show_indented(", ".join(names["law"]))
    show(f"{len(names['model'])} fitted models", "bold")
    fitted = ((name, groups["model", name]) for name in names["property"])
    _show_indented(", ".join(f"{name} ({len(models)})" for name, models in fitted if models))


def _examples(names: list[str]) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - _EXAMPLES} more" if len(names) > _EXAMPLES else ""
    return ", ".join(names[:_EXAMPLES]) + rest


def _show_pairs(title: str, pairs: Mapping[str, str]) -> None:
    """Prints a title, and below it each key beside its text."""
    table = Table.grid(padding=(0, 2))
    table.add_column(max_width=44, overflow="fold")
    table.add_column(overflow="fold")
    for key, text in pairs.items():
        table.add_row(plain(key), plain(text))
    show(title, "bold")
    _show_indented(table)


def _show_indented(content: Table | str) -> None:
    """Prints a table or a text with an indent, and without blanks at the ends of its lines."""
    shown = plain(content) if isinstance(content, str) else content
    for line in out.render_lines(shown, out.options.update_width(out.width - 2), pad=False):
        show(("  " + "".join(segment.text for segment in line)).rstrip())
