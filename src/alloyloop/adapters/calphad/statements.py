"""Where the statements of a TDB file begin. pycalphad drops whatever follows a "!" on its line."""

import re
from collections.abc import Iterator

_KEYWORDS = (
    *("ELEMENT", "SPECIES", "FUNCTION", "PHASE", "CONSTITUENT", "PARAMETER"),
    *("DEFAULT_COMMAND", "TYPE_DEFINITION"),
)


def separate_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields (line number, text) for a TDB file, split so that no line has two statements.

    Comments are dropped, and so is any text after a "!" that does not begin a statement.
    """
    for number, line in enumerate(text.split("\n"), start=1):
        statement, end, rest = line.partition("$")[0].partition("!")
        yield number, statement + end
        while _begins_a_statement(rest):
            statement, end, rest = rest.partition("!")
            yield number, statement + end


def abbreviates(short: str, full: str) -> bool:
    """Whether each part of `short` begins the same part of `full`: REJ-PH for REJECT_PHASE."""
    parts, full_parts = re.split("[-_]", short), re.split("[-_]", full)
    return (
        bool(short)
        and len(parts) <= len(full_parts)
        and all(map(str.startswith, full_parts, parts))
    )


def _begins_a_statement(rest: str) -> bool:
    """Whether the text after a "!" is another statement, and not a remark.

    It must begin with a keyword. A remark may begin with a plain one like "phase" too, so the
    keyword must be a compound like DEFAULT_COMMAND, or the text must have its own "!".
    """
    word = next(iter(rest.upper().split()), "")
    if len(word) < 3 or not ("!" in rest or re.search("[-_]", word)):
        return False
    return any(abbreviates(word, keyword) for keyword in _KEYWORDS)
