"""Phase labels as labs write them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from alloyloop.domain.errors import Refusal
from alloyloop.domain.words import BLANKS, fold

SOLID_SOLUTIONS = ("FCC", "BCC", "HCP")
_SPELLINGS = {
    "FCC": "a1 fcca1 fcc1 fcc2 facecenteredcubic facecentredcubic",
    "BCC": "a2 bcca2 bcc1 bcc2 bodycenteredcubic bodycentredcubic",
    "HCP": "a3 hcpa3 hcp1 hcp2",
    "B2": "bccb2",
    "L12": "fccl12",
    "L10": "",
    "L21": "heusler",
    "D022": "do22",
    "D019": "do19",
    "D03": "do3",
    "A15": "",
    "Laves": "c14 c15 c36 c14laves c15laves c36laves lavesc14 lavesc15 lavesc36",
    "sigma": "σ",
    "mu": "μ",
    "chi": "χ",
    "intermetallic": "im intermetallics",
    **{name: f"{name}s" for name in ("carbide", "boride", "nitride", "oxide", "silicide")},
    "glass": "amorphous am bmg metallicglass",
    "multi-phase": "multi multiple two dual duplex eutectic mp mip",
    "other": "sec",
}
_NAMES = {
    fold(spelling): name for name, rest in _SPELLINGS.items() for spelling in (name, *rest.split())
}


def phase_name(label: str, meanings: Mapping[str, str] | None = None) -> str | None:
    """One spelling for each label (`fcc_ss` -> `FCC`, `σ + fcc` -> `FCC+sigma`); None if blank."""
    for word, meaning in (meanings or {}).items():
        if fold(word) == fold(label):
            return _name(meaning)
    return _name(label)


def is_label(text: str) -> bool:
    return text.strip().lower() not in BLANKS


@lru_cache(maxsize=4096)
def _name(label: str) -> str | None:
    if not is_label(label):
        return None
    parts = [part for part in re.split(r"[+＋/,&;]|\band\b", label) if _bare(part)]
    names = [_NAMES.get(_bare(part)) for part in parts]
    # After a comma, a plain word may be a remark ("FCC, dendritic") as well as a phase.
    remark = re.search(r"[,;]\s*[a-z ]+$", label) and None in names
    if len(parts) > 1 and (any(names) or "+" in label) and not remark:
        return "+".join(sorted(name or fold(part) for name, part in zip(names, parts, strict=True)))
    if len(names) != 1 or names[0] is None or "+" in label:
        raise Refusal(
            f'"{label}" is not a phase that alloyloop knows. Say what it means, FCC or multi-phase '
            f'for example: labels = {{ "{label}" = "FCC" }} under [feasibility] in campaign.toml, '
            f'or --label "{label}=FCC" for `phase fit`.'
        )
    return names[0]


def _bare(part: str) -> str:
    word = re.sub(r"[-.()]|single|phases?|solidsolution|only", "", fold(part))
    return word if word in _NAMES else word.removesuffix("ss")
