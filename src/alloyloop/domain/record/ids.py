"""Sample ids: `LF-002-05` is the campaign's prefix, the batch, and a place in the batch."""

import re
from functools import lru_cache
from typing import NamedTuple

from alloyloop.domain.text import fold

_OWN = re.compile(r"([a-z\d]+)-(\d{3})-\d{2,5}(?:-r\d{1,4})?", re.ASCII)
_MELT = re.compile(r"[a-z\d]+-\d{3}-(?:m\d+|\d{2,5}-r\d{1,4}-m)", re.ASCII)
_ISSUED = re.compile(r"[A-Z\d]+-\d+-\d+", re.ASCII)
"""Ids as alloyloop writes them. A ledger may hold thousands, and they need no cleaning."""


class IdParts(NamedTuple):
    """The campaign's prefix and the batch number in a sample's id."""

    prefix: str
    batch: int


@lru_cache(maxsize=4096)
def id_key(name: str) -> str:
    """The form in which the names of samples and specimens are compared.

    `S 1` is `s1`, and `007` is the `7` that a spreadsheet makes of it; but `S1_1` is not `S11`.
    """
    if _ISSUED.fullmatch(name):
        return name.lower()
    day = name.removesuffix(" 00:00:00")  # Format 1 has a date cell with its time.
    key = fold(re.sub(r"[‐-―−]|(?<=\d)[\s_]+(?=\d)", "-", day))
    return key.lstrip("0") or "0" if key.isdecimal() else key


def id_parts(name: str) -> IdParts | None:
    """The prefix and batch of a name that has the form of alloyloop's ids. None for other names."""
    match = _OWN.fullmatch(id_key(name))
    return IdParts(match[1].upper(), int(match[2])) if match else None


def is_melt_id(name: str) -> bool:
    """Whether the name has the form of the ids that alloyloop gives to melts."""
    return bool(_MELT.fullmatch(id_key(name)))


def initials(campaign: str) -> str:
    """The prefix of ids for a campaign of this name, like `LF` for `light-fcc`."""
    words = re.findall(r"[A-Z]+|\d+", campaign.upper())
    letters = [word for word in words if word.isalpha()]
    first = "".join(word[0] for word in letters) if len(letters) > 1 else "".join(letters)[:3]
    return (first[:4] or "S") + "".join(word for word in words if word.isdigit())[-4:]
