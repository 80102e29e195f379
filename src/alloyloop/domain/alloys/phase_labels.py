"""Phase labels as labs write them."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache

from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.numbers import BLANKS
from alloyloop.domain.text import fold

SOLID_SOLUTIONS = ("FCC", "BCC", "HCP")
"""The lattices of single solid solutions."""
FAMILIES = ("carbide", "boride", "nitride", "oxide", "silicide")
"""The labels that each stand for any number of phases of one kind."""
_CARBIDES = ("MC", "M2C", "M3C", "M6C", "M7C3", "M23C6")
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
    **{name: f"{name}s" for name in FAMILIES},
    "glass": "amorphous am bmg metallicglass",
    "multi-phase": "multi multiple two dual duplex eutectic mp mip",
    "other": "sec",
}
"""By standard name, the other spellings that no lab uses for anything else."""
_NAMES = {
    fold(spelling): name for name, rest in _SPELLINGS.items() for spelling in (name, *rest.split())
}
_CUSTOMARY = {
    "FCC": "disorderedfcc γfcc fccγ",
    "BCC": "disorderedbcc",
    "B2": "orderedb2",
    "L12": "γ' γ'l12 l12γ' γ'ni3al orderedl12",
    "D022": "γ'' γ''d022 d022γ'' γ''ni3nb",
    "liquid": "liquid",
    **{name: fold(name) for name in _CARBIDES},
}
"""By standard name, the spellings that usually mean it.

A lab may use them otherwise, so the spec's `labels` overrule these, in `phases` too.
"""
_CUSTOMARY_NAMES = {word: name for name, words in _CUSTOMARY.items() for word in words.split()}
_IN_MIXTURES = {"orderedfcc": "L12", "orderedbcc": "B2"}
"""Words that are clear only in a mixture. Alone, they could also be L10 or D03."""
_MORPHOLOGY = re.compile(r"^(two|dual|eutectic)|(eutectic|matrix|precipitates?)$")
_KNOWN = {*_SPELLINGS, *_CUSTOMARY}
_ONE_OR_TWO_PHASES = {"fccl12": "FCC+L12", "bccb2": "B2+BCC"}


def phase_name(label: str, meanings: Mapping[str, str] | None = None) -> str | None:
    """The standard name of a phase label, or None if it is blank. An unknown label is refused.

    For example, `fcc_ss` gives `FCC`, and `σ + fcc` gives `FCC+sigma`. `meanings` apply to the
    whole label, or else to each part of a mixture.
    """
    return _parse_label(label, tuple((meanings or {}).items()))


def wanted_phases(phases: Iterable[str], labels: Mapping[str, str]) -> frozenset[str]:
    """The standard names of `phases`, such as `FCC+L12`.

    `labels` maps the lab's own words to their meanings. It applies only to words that have no fixed
    meaning.
    """
    lab_words = {word: meaning for word, meaning in labels.items() if not _is_known(word)}
    return frozenset(filter(None, (phase_name(phase, lab_words) for phase in phases)))


def checked_phase_name(label: str, labels: Mapping[str, str], wanted: Set[str]) -> str | None:
    """The standard name of a phase label, or None if it is blank.

    Refuses a label of which it is unclear whether it means one of the `wanted` mixtures. `labels`
    maps the lab's own words to their meanings.
    """
    name = phase_name(label, labels)
    mixtures = [phase for phase in sorted(wanted) if "+" in phase or phase == "multi-phase"]
    if name is None or name in wanted or not mixtures:
        return name
    if "+" not in name:
        _check_is_one_phase(label, name, labels, wanted)
        return name
    same_size = [mixture for mixture in mixtures if mixture.count("+") == name.count("+")]
    words = (word for mixture in (name, *same_size) for word in mixture.split("+"))
    if unknown := [word for word in dict.fromkeys(words) if word not in _KNOWN]:
        lines = ", ".join(f'"{word}" = "..."' for word in unknown)
        raise Refusal(
            f'"{label}" may or may not be the wanted {" or ".join(same_size or mixtures)}, since '
            f"alloyloop does not know {' or '.join(unknown)}. Say what each word means (FCC, L12 "
            f"or other, for example) under [feasibility]: labels = {{ {lines} }}."
        )
    _check_carbides(label, name, mixtures)
    return name


def is_label(text: str) -> bool:
    """Whether the text states a phase, and is not a blank such as "N/A"."""
    return text.strip().lower() not in BLANKS


def _check_is_one_phase(label: str, name: str, labels: Mapping[str, str], wanted: Set[str]) -> None:
    """Refuses a label such as `BCC-B2` that may mean one phase, or a wanted mixture of two.

    With an underscore, as in `BCC_B2`, it is a database's name for one phase.
    """
    mixture = _ONE_OR_TWO_PHASES.get(_phase_word(label))
    if (
        mixture in wanted
        and "_" not in label
        and _spelling_key(label) not in map(_spelling_key, labels)
    ):
        raise Refusal(
            f'"{label}" may be {name} alone, or the wanted {mixture}. Say which under '
            f'[feasibility]: labels = {{ "{label}" = "{mixture}" }}, or "{name}".'
        )


def _check_carbides(label: str, name: str, mixtures: Iterable[str]) -> None:
    """Refuses a label that differs from a wanted mixture only in whether it names its carbides."""

    def with_any_carbide(mixture: str) -> str:
        words = mixture.split("+")
        return _mixture_name("carbide" if word in _CARBIDES else word for word in words)

    for wanted in mixtures:
        words = f"{name}+{wanted}".split("+")
        if with_any_carbide(wanted) == with_any_carbide(name) and "carbide" in words:
            lines = ", ".join(f'"{word}" = "carbide"' for word in _CARBIDES if word in words)
            raise Refusal(
                f'"{label}" may or may not be the wanted {wanted}. If any carbide will do, say so '
                f"under [feasibility]: labels = {{ {lines} }}."
            )


@lru_cache(maxsize=4096)
def _parse_label(label: str, meanings: tuple[tuple[str, str], ...] = ()) -> str | None:
    """The standard name of a label, or None if it is blank. `meanings` are (word, meaning)."""
    meant = {_spelling_key(word): meaning for word, meaning in reversed(meanings)}
    if _spelling_key(label) in meant:
        return _parse_label(meant[_spelling_key(label)])
    if not is_label(label):
        return None
    parts = _split_mixture(label)
    names = [
        _parse_label(meant.get(_spelling_key(part), "")) or usual
        for part, usual in zip(parts, _customary_meanings(parts), strict=True)
    ]
    # After a comma, a plain word may be a remark ("FCC, dendritic") as well as a phase.
    remark = re.search(r"[,;]\s*[a-z ]+$", label) and None in names
    if len(parts) > 1 and (any(names) or "+" in label) and not remark:
        spelt = "+".join(
            name or _spelling_key(part) for name, part in zip(names, parts, strict=True)
        )
        return _mixture_name(spelt.split("+"))
    if _phase_word(label) == "γ":
        raise Refusal(
            f'"{label}" is FCC in superalloys and steels, but L10 in TiAl. Say which: labels = '
            f'{{ "{label}" = "FCC" }} under [feasibility] in campaign.toml, or --label '
            f'"{label}=FCC" for `phase fit`.'
        )
    if len(names) != 1 or names[0] is None or "+" in label:
        raise Refusal(
            f'"{label}" is not a phase that alloyloop knows. Say what it means, FCC or multi-phase '
            f'for example: labels = {{ "{label}" = "FCC" }} under [feasibility] in campaign.toml, '
            f'or --label "{label}=FCC" for `phase fit`.'
        )
    return names[0]


def _customary_meanings(parts: list[str]) -> list[str | None]:
    """The usual standard name of each part of a label, or None for an unknown part.

    A part's meaning can depend on the other parts.
    """
    words = [_phase_word(part) for part in parts]
    if len(words) == 1:
        return [_NAMES.get(words[0]) or _CUSTOMARY_NAMES.get(words[0])]
    if len(words) == 2:  # With more, one phase may be named twice: "FCC + eutectic FCC/B2".
        words = [word if word in _NAMES else _MORPHOLOGY.sub("", word) for word in words]
    # Only the primes settle γ: beside "L12" or "B2" it may still be TiAl.
    matrix = {"γ": "FCC"} if any("γ'" in word for word in words) else {}
    return [*map((_NAMES | _CUSTOMARY_NAMES | _IN_MIXTURES | matrix).get, words)]


def _mixture_name(names: Iterable[str]) -> str:
    """The names sorted and joined by `+`, with a family such as `carbide` only once."""
    ordered = sorted(names)
    return "+".join(
        name for n, name in enumerate(ordered) if name not in FAMILIES or name not in ordered[:n]
    )


def _split_mixture(label: str) -> list[str]:
    """The parts of a label that each name one phase."""
    dashed = r"(?i:(?<=γ)|(?<=gamma))\s*[-–]\s*(?=γ|(?i:gamma))"
    return [part for part in re.split(rf"[+＋/,&;]|\band\b|{dashed}", label) if _phase_word(part)]


def _is_known(label: str) -> bool:
    """Whether a label has only words whose meaning is the same in every lab."""
    return all(_phase_word(part) in _NAMES for part in _split_mixture(label))


def _spelling_key(word: str) -> str:
    """The word in a form for comparison, in which γ′, γ’, γ' and gamma prime are the same."""
    plain = re.sub("gamma|ɣ", "γ", fold(word.replace("´", "'")))
    plain = re.sub('["”ʺ]|(?<=γ)-?(double-?prime|dp)', "''", plain)
    return re.sub("[′’‘ʹʼ`]|(?<=γ)-?prime", "'", plain)


def _phase_word(part: str) -> str:
    """The word that names the phase, without signs and fillers such as "single" and "phase"."""
    word = re.sub(r"[-.(){}$]|single|phases?|solidsolution|only", "", _spelling_key(part))
    return word if word in _NAMES else word.removesuffix("ss")
