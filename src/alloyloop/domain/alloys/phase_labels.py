"""Phase labels as labs write them."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache

from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import BLANKS, fold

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
    """One spelling for each label (`fcc_ss` -> `FCC`, `σ + fcc` -> `FCC+sigma`); None if blank.

    `meanings` apply to the whole label, or else to each part of a mixture.
    """
    return _name(label, tuple((meanings or {}).items()))


def wanted_phases(phases: Iterable[str], labels: Mapping[str, str]) -> frozenset[str]:
    """The names of the wanted phases. `labels` explain only words with no meaning of their own."""
    own_words = {word: meaning for word, meaning in labels.items() if not _is_known(word)}
    return frozenset(filter(None, (phase_name(phase, own_words) for phase in phases)))


def checked_phase_name(label: str, labels: Mapping[str, str], wanted: Set[str]) -> str | None:
    """As `phase_name`, but refuses a mixture that may be a wanted one in other words."""
    name = phase_name(label, labels)
    mixtures = [one for one in sorted(wanted) if "+" in one or one == "multi-phase"]
    if name is None or name in wanted or "+" not in name or not mixtures:
        return name
    rivals = [one for one in mixtures if one.count("+") == name.count("+")]
    words = (word for one in (name, *rivals) for word in one.split("+"))
    if unknown := [word for word in dict.fromkeys(words) if word not in _SPELLINGS]:
        lines = ", ".join(f'"{word}" = "..."' for word in unknown)
        raise Refusal(
            f'"{label}" may or may not be the wanted {" or ".join(rivals or mixtures)}, since '
            f"alloyloop does not know {' or '.join(unknown)}. Say what each word means (FCC, L12 "
            f"or other, for example) under [feasibility]: labels = {{ {lines} }}."
        )
    return name


def is_label(text: str) -> bool:
    return text.strip().lower() not in BLANKS


@lru_cache(maxsize=4096)
def _name(label: str, meanings: tuple[tuple[str, str], ...] = ()) -> str | None:
    meant = {_key(word): meaning for word, meaning in reversed(meanings)}
    if _key(label) in meant:
        return _name(meant[_key(label)])
    if not is_label(label):
        return None
    parts = _parts(label)
    names = [_name(meant.get(_key(part), "")) or _NAMES.get(_bare(part)) for part in parts]
    # After a comma, a plain word may be a remark ("FCC, dendritic") as well as a phase.
    remark = re.search(r"[,;]\s*[a-z ]+$", label) and None in names
    if len(parts) > 1 and (any(names) or "+" in label) and not remark:
        spelt = "+".join(name or _key(part) for name, part in zip(names, parts, strict=True))
        return "+".join(sorted(spelt.split("+")))
    if len(names) != 1 or names[0] is None or "+" in label:
        raise Refusal(
            f'"{label}" is not a phase that alloyloop knows. Say what it means, FCC or multi-phase '
            f'for example: labels = {{ "{label}" = "FCC" }} under [feasibility] in campaign.toml, '
            f'or --label "{label}=FCC" for `phase fit`.'
        )
    return names[0]


def _parts(label: str) -> list[str]:
    return [part for part in re.split(r"[+＋/,&;]|\band\b", label) if _bare(part)]


def _is_known(label: str) -> bool:
    try:
        return {*(_name(label) or "").split("+")} <= _SPELLINGS.keys()
    except Refusal:
        return False


def _key(word: str) -> str:
    """Primes are typed in many ways: γ′, γ’, γ'."""
    return re.sub("[′’ʹ]", "'", fold(word.replace("´", "'")))


def _bare(part: str) -> str:
    word = re.sub(r"[-.()]|single|phases?|solidsolution|only", "", fold(part))
    return word if word in _NAMES else word.removesuffix("ss")
