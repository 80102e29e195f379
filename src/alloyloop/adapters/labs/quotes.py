"""Quoting a service's replies in a problem: shortened, on one line, and without the token."""

import json
import re
from collections.abc import Iterable
from typing import Any

from alloyloop.adapters.http import Endpoint
from alloyloop.adapters.labs.remote import leaves

LONGEST_QUOTE = 240
_LONGEST_READ = 2**16
EXPLAINING = ("message", "msg", "error", "errors", "detail", "details", "reason", "title")
"""The names of the fields in which a reply usually gives the reason for an error."""
_MARKUP = re.compile(r"<(script|style)\b.*?(</\1>|\Z)|<[a-z/!][^<>]*>", re.IGNORECASE | re.DOTALL)


def whole_reply(endpoint: Endpoint, content: bytes) -> str:
    """A reply's body as one shortened line, without HTML tags or the token. Empty if binary."""
    if (body := endpoint.parsed(content)) is not None:
        return shortened(json.dumps(body, ensure_ascii=False))
    if b"\0" in content[:_LONGEST_READ]:
        return ""
    text = endpoint.redacted(content.decode(errors="replace"))
    return shortened(_MARKUP.sub(" ", text[:_LONGEST_READ]))


def explanation(endpoint: Endpoint, content: bytes) -> str:
    """The reason that an error reply gives, or else the start of the reply, as one short line."""
    body: Any = endpoint.parsed(content)
    if body in ({}, []):
        return ""
    if isinstance(body, dict):
        reasons = {key: part for key, part in body.items() if key.lower() in EXPLAINING and part}
        if any(not isinstance(part, str) for part in reasons.values()):
            return shortened("; ".join(f"{path}: {leaf}" for path, leaf in leaves(reasons)))
        if reasons:
            return shortened("; ".join(reasons.values()))
    return whole_reply(endpoint, content)


def shortened(text: str) -> str:
    """The text on one short line, without control characters."""
    start = " ".join(text.split())[: LONGEST_QUOTE + 1]
    line = "".join(sign if sign.isprintable() else "?" for sign in start)
    return line if len(line) <= LONGEST_QUOTE else f"{line[:LONGEST_QUOTE]}…"


def without_figures(text: str, sign: str = "…") -> str:
    """The text with `sign` in place of each word that holds a digit.

    That removes measured values, and the times and request ids that differ at every tick.
    """
    words = (sign if re.search(r"\d", word) else word for word in text.split())
    return " ".join(words)


def is_same_problem(old: str, new: str) -> bool:
    """Whether two error texts are equal, ignoring words with digits and where they are cut off."""
    both_are_cut = "…" in old and "…" in new
    words = without_figures(old).split(), without_figures(new).split()
    if both_are_cut:
        shared = min(map(len, words)) - 1
        return words[0][:shared] == words[1][:shared]
    return words[0] == words[1]


def setting(key: str, values: Iterable[Any]) -> str:
    """A line like `lab.KEY = ["a", "b"]` for a person to copy into the spec."""
    shown = [value if isinstance(value, int) else shortened(str(value)) for value in values]
    return f"lab.{key} = {json.dumps([*dict.fromkeys(shown)][:40], ensure_ascii=False)}"


def with_quote(message: str, quote: str, gap: str = "\n") -> str:
    """The message, then `gap` and "The service says: ..." if the quote is not empty."""
    return f"{message}{gap}The service says: {quote}" if quote else message
