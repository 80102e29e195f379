"""Fits blocks of text onto one screen, and counts whatever does not fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich.cells import chop_cells

from alloyloop import Command, counted
from alloyloop.cli.layout import height, wrapped

HEIGHT = 23
"""The most lines that are printed. The shell's prompt takes the last of a screen's 24."""
_TALLEST_ENTRY = 12
"""An entry with more lines is cut short, so that it cannot fill the screen alone."""


@dataclass(frozen=True)
class ScreenBlock:
    """Entries of one kind, such as problems or the rows of a table."""

    entries: Sequence[str]
    noun: str = ""
    """What one entry is called when hidden ones are counted. Without it, none is ever hidden."""
    first_share: int = 1
    """How many entries are shown before any block gets more than its own first share."""
    title: str = ""
    """The line above a table. A block without a title consists of messages."""
    header: str = ""
    """The column headers of a table."""
    style: str = ""
    set_apart: bool = False
    """Whether a blank line comes before the messages. A table always has one."""
    shown_by: Command | None = None
    """The command that shows all entries, if that is not the screen's own details command."""


def fit_to_screen(blocks: Sequence[ScreenBlock], details: Command, width: int) -> list[ScreenBlock]:
    """The blocks, cut to fit one screen, followed by a footer that counts what was cut.

    The blocks are in order of importance. Each gets its first share of entries in turn, and the
    lines that are left go to the earliest ones. The footer names `details`, which shows it all.
    """
    entries = [_candidates(block, width) for block in blocks]
    costs = [_costs(block, texts, width) for block, texts in zip(blocks, entries, strict=True)]
    # The footer grows with what is hidden, so lines are taken from the blocks until it fits.
    for room in range(HEIGHT - 1, -1, -1):
        counts = _allocate(blocks, costs, room)
        shown = [texts[:count] for texts, count in zip(entries, counts, strict=True)]
        footer = _footer(blocks, shown, details)
        used = sum(sum(lines[:count]) for lines, count in zip(costs, counts, strict=True))
        if used + height(footer, width) <= HEIGHT:
            break
    fitted = [replace(block, entries=texts) for block, texts in zip(blocks, shown, strict=True)]
    return [*fitted, ScreenBlock([footer])]


def _candidates(block: ScreenBlock, width: int) -> list[str]:
    """The entries of a block that could be shown, with any tall one cut short."""
    if not block.noun:
        return list(block.entries)
    return [_shortened(entry, width) for entry in block.entries[:HEIGHT]]


def _shortened(entry: str, width: int) -> str:
    if height(entry, width) <= _TALLEST_ENTRY:
        return entry
    lines = [part for line in wrapped(entry, width) for part in chop_cells(line, width)]
    return "\n".join([*lines[: _TALLEST_ENTRY - 1], "  ..."])


def _costs(block: ScreenBlock, entries: Sequence[str], width: int) -> list[int]:
    """The lines that each entry takes. The first also pays for what stands above it."""
    costs = [height(entry, width) for entry in entries]
    if costs and block.title:
        costs[0] += height(f"\n{block.title}\n{block.header}".rstrip(), width)
    elif costs and block.set_apart:
        costs[0] += 1
    return costs


def _allocate(blocks: Sequence[ScreenBlock], costs: Sequence[list[int]], room: int) -> list[int]:
    """How many entries of each block are shown in `room` lines."""
    counts = [0 if block.noun else len(block.entries) for block in blocks]
    room -= sum(sum(lines[:count]) for lines, count in zip(costs, counts, strict=True))
    for limits in ([block.first_share for block in blocks], [HEIGHT] * len(blocks)):
        for index, limit in enumerate(limits):
            for cost in costs[index][counts[index] : limit]:
                if cost > room:
                    break
                counts[index] += 1
                room -= cost
    return counts


def _footer(blocks: Sequence[ScreenBlock], shown: Sequence[list[str]], details: Command) -> str:
    """The lines that count the hidden and shortened entries, and say where to see them."""
    hidden = {str(details): Counter[str]()}
    for block, texts in zip(blocks, shown, strict=True):
        whole = sum(text == entry for text, entry in zip(texts, block.entries, strict=False))
        if missing := len(block.entries) - whole:
            hidden.setdefault(str(block.shown_by or details), Counter())[block.noun] += missing
    lines = []
    for command, counts in hidden.items():
        things = ", ".join(counted(count, noun) for noun, count in counts.items())
        lines.append(
            f"Not shown in full: {things}. See: {command}" if things else f"Details: {command}"
        )
    return "\n".join(lines)
