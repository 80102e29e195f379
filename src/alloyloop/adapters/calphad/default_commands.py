"""The phases that a TDB file itself leaves out. pycalphad reads these commands and ignores them.

    DEFAULT_COMMAND REJECT_PHASE GAS, AL5FE4 !
    DEFAULT_COMMAND RESTORE_PHASE GAS !
    TYPE_DEFINITION R IF (AL AND FE) THEN TDB RESTORE_PHASE AL5FE4 !

Default commands act in their order. Type definitions act after them, if some phase has their code.
"""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from alloyloop.adapters.calphad.statements import abbreviates, separate_lines
from alloyloop.domain.errors import Refusal


class _Command(NamedTuple):
    """A command that rejects or restores some phases, if its condition is empty or true."""

    rejects: bool
    phases: set[str]
    condition: str


class DefaultCommands:
    """The commands in a TDB file's text that reject or restore some of its phases.

    Keywords and names may be abbreviated (`REJ-PH`), and `*` is a wildcard. An abbreviation that
    fits several phases is refused. Commands about elements, species or constituents are ignored.
    """

    def __init__(self, text: str, phases: Collection[str]) -> None:
        self._commands = [
            command
            for words, condition in _in_order_of_effect(text)
            if (command := _phase_command(words, condition, phases))
        ]

    def rejected(self, elements: Collection[str]) -> set[str]:
        """The names of the phases that the commands reject for a system of these elements."""
        present, rejected = {"VA", *(name.upper() for name in elements)}, set[str]()
        for command in self._commands:
            if command.condition and not _holds(command.condition, present):
                continue
            if command.rejects:
                rejected |= command.phases
            else:
                rejected -= command.phases
        return rejected


def _in_order_of_effect(text: str) -> Iterator[tuple[list[str], str]]:
    """Yields (words, condition) for each command of a TDB file, in the order in which they act."""
    lines = (line for _, line in separate_lines(text.upper()))
    statements = [
        words for statement in " ".join(lines).split("!") if len(words := statement.split()) > 2
    ]
    codes = "".join(words[2] for words in statements if abbreviates(words[0], "PHASE"))
    for keyword, *words in statements:
        if abbreviates(keyword, "DEFAULT_COMMAND"):
            yield words, ""
    for keyword, code, *words in statements:
        action = re.fullmatch(r"(?:IF\b(.*)\bTHEN )?TDB (.*)", " ".join(words))
        if action and code in codes and abbreviates(keyword, "TYPE_DEFINITION"):
            yield action[2].split(), action[1] or ""


def _phase_command(words: list[str], condition: str, phases: Collection[str]) -> _Command | None:
    """The command that these words give, or None if it does not reject or restore phases."""
    keyword, *names = " ".join(words).replace(",", " ").split() or [""]
    if not re.search("[-_]", keyword) and names and abbreviates(names[0], "PHASES"):
        keyword = f"{keyword}_{names.pop(0)}"  # At the console it is two words.
    rejects = abbreviates(keyword, "REJECT_PHASES")
    if not re.search("[-_]", keyword) or rejects == abbreviates(keyword, "RESTORE_PHASES"):
        return None
    return _Command(
        rejects, {phase for name in names for phase in _phases_named(name, phases)}, condition
    )


def _phases_named(written: str, phases: Collection[str]) -> list[str]:
    """The `phases` that match a name, wildcard or abbreviation. Refuses an ambiguous abbreviation.

    The list may be empty, as in an extract of a larger database.
    """
    name = written.partition(":")[0]
    if name in phases:
        return [name]
    if "*" in name:
        return [phase for phase in phases if fnmatchcase(phase, name)]
    matches = sorted(phase for phase in phases if abbreviates(name, phase))
    if len(matches) > 1:
        raise Refusal(
            f'it rejects or restores "{name}" by default, which could be {" or ".join(matches)}. '
            "Write the full names in that command."
        )
    return matches


def _holds(condition: str, elements: Collection[str]) -> bool:
    """Whether a condition like `(AL AND (FE OR NOT NI))` is true of a system of these elements."""
    operators = {"AND": "&", "OR": "|", "NOT": "~"}
    signs = re.sub(
        r"[^\s()]+",
        lambda word: operators.get(word[0], "T" if word[0] in elements else "F"),
        condition,
    ).replace(" ", "")
    # Each pair of brackets is worked out from the inside: first NOT, then AND, then OR.
    signs = f"({signs})"
    while inner := re.search(r"\((~*[TF](?:[&|]~*[TF])*)\)", signs):
        plain = inner[1].replace("~~", "").replace("~T", "F").replace("~F", "T")
        value = "T" if any("F" not in term for term in plain.split("|")) else "F"
        signs = signs.replace(inner[0], value)
    if signs not in ("T", "F"):
        raise Refusal(
            f"it rejects or restores a phase IF {condition.strip()}, which cannot be read. "
            "Write that condition with elements, AND, OR, NOT and brackets."
        )
    return signs == "T"
