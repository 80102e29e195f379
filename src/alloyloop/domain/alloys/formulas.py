"""Alloy formulas as metallurgists write them."""

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

from alloyloop.domain.alloys.composition import Composition, from_weights, largest_gap, normalised
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.grades import grade_solutes
from alloyloop.domain.errors import Refusal

LONGEST = 300
"""The most characters that a formula may have."""
SLACK = 3.0
"""How far percentages may miss a total of 100, in percentage points."""
_NUMBER = r"\d+\.?\d*|\.\d+"
_IN = r"(?:(?<=\()in|\b(?-i:in|IN))\s+"  # The word, and not indium.
_UNIT = re.compile(rf"\(?\s*(?:{_IN})?(at|wt|mass|mol)\.?-?\s*%\s*\)?", re.IGNORECASE)
_TOKEN = re.compile(rf"([A-Z][a-z]*|[a-z]+|\S)\s*({_NUMBER})?")
_ADDITION = re.compile(rf"\s*({_NUMBER})\s*([A-Za-z]+)\s*")
_BALANCE_FIRST = re.compile(rf"(?:[A-Z][a-z]?\s*(?:{_NUMBER})\s*)+[A-Z][a-z]?")
_GRADE = re.compile(rf"[A-Z][a-z]?\s*[A-Z][a-z]?\s*({_NUMBER})")
_AMOUNTS_FIRST = re.compile(rf"(?:(?:{_NUMBER})\s*[A-Z][a-z]?[-/\s]*){{2,}}")
_SUBSCRIPT = re.compile(r"\$?_\{([\d.]+)\}\$?|\$_([\d.]+)\$|<sub>([\d.]+)</sub>")
_EXPONENT = re.compile(r"(?<![\d.])\d+\.?\d*[eE][-+]\d{1,2}(?![\d.])")
_PLAIN = str.maketrans("·⋅∙–—−‐[]", "...----()", "\u200b\u200e\u200f\ufeff")


def parse_formula(text: str, ratios: bool = False) -> Composition:
    """The composition in at% of a formula. An unclear formula is refused.

    Examples are `Al0.5CoCrFeNi`, `(FeCoNi)86Al7Ti7` and `Ti-6Al-4V wt%`. With `ratios`, `AlMg3` and
    `Al0.1(CoNi)` are read as molar ratios, as they are in a campaign that was stored in format 1.
    """
    try:
        if len(text) > LONGEST:
            raise Refusal(f"it is longer than {LONGEST} characters")
        amounts, by_weight = _read_amounts(_normalised_text(text), ratios)
        if not sum(amounts.values()) > 0:
            raise Refusal("it names no element")
    except Refusal as refusal:
        cause = f'"{text[:LONGEST]}" cannot be read as a formula: {refusal.cause}.'
        raise Refusal(cause) from None
    return from_weights(amounts) if by_weight else normalised(amounts)


def _normalised_text(text: str) -> str:
    """The formula with only round brackets, and with its amounts as plain decimals."""
    # A superscript is a footnote's mark, and must not become a digit of an amount.
    text = re.sub("[⁰¹²³⁴-⁹]+", r"^\g<0>", text)
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN).strip()
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = _SUBSCRIPT.sub(lambda match: "".join(match.groups("")), text)
    text = _EXPONENT.sub(lambda match: f"{Decimal(match[0]):f}", text)
    return text.replace("{", "(").replace("}", ")")


def _read_amounts(text: str, ratios: bool) -> tuple[dict[str, float], bool]:
    """The amount of each element in a normalised formula, and whether they are by weight."""
    if "+" in text:
        raise Refusal("it is a mixture or has an addition; give the overall composition")
    if "," in text:
        raise Refusal("a comma leaves each element's share open")
    units = {unit.lower() in ("wt", "mass") for unit in _UNIT.findall(text)}
    if len(units) > 1:
        raise Refusal("it mixes at% and wt%")
    unit_before_element = re.search(r"%\s*[A-Z][a-z]?$", text)
    text = _UNIT.sub(" ", text)
    if units and _AMOUNTS_FIRST.fullmatch(text.strip()):
        return _read_amounts_first(text), any(units)
    if not re.search(r"-\s*[\d.]", text):
        if unit_before_element:
            raise Refusal('an addition needs a hyphen, as in "Cu-8 at% Al"')
        text = re.sub(r"[-_]", " ", text).strip()
        amounts = _read_ratios(text)
        if not ratios and (grade := _read_grade(text, sum(amounts.values()), any(units))):
            return grade, True
        _check_total(sum(amounts.values()), text, any(units))
        if not ratios:
            _check_groups(text, amounts)
        return amounts, any(units)
    if not units:
        raise Refusal('it does not say whether the amounts are at% or wt%; add " at%" or " wt%"')
    return _read_with_balance(text, any(units)), any(units)


def _read_amounts_first(text: str) -> dict[str, float]:
    """The percentages in a formula that puts each amount before its element, like `63Sn-37Pb`."""
    amounts: dict[str, float] = defaultdict(float)
    for number, word in _ADDITION.findall(text):
        amounts[_element(word)] += float(number)
    if abs(sum(amounts.values()) - 100) > SLACK:
        raise Refusal(f"its amounts add up to {sum(amounts.values()):g}, not 100")
    return amounts


def _read_grade(text: str, total: float, by_weight: bool) -> dict[str, float] | None:
    """The amounts in wt% of a grade such as `AlMg3`, or None if the text is no grade.

    It is no grade if its numbers add up to more than 50. A grade that does not say wt%, or that
    leaves an amount open, is refused.
    """
    parts = [(word, float(number) if number else None) for word, number in _TOKEN.findall(text)]
    if "(" in text or total > 50 or (solutes := grade_solutes(parts)) is None:
        return None
    additions = (f"?{name}" if x is None else f"{x:g}{name}" for name, x in solutes)
    spelt = "-".join([parts[0][0], *additions])
    if not by_weight:
        as_ratios = "".join(f"{name}{1 if x is None else x:g}" for name, x in parts)
        raise Refusal(
            f"it looks like a grade, with solutes in wt% and the rest as balance, but its amounts "
            f'could be ratios; write "{spelt} wt%" for the grade, or "{as_ratios}" for ratios'
        )
    if unstated := [name for name, amount in solutes if amount is None]:
        raise Refusal(f'the grade leaves the amount of {unstated[0]} open; write "{spelt} wt%"')
    return _read_with_balance(spelt, True)


def _check_groups(text: str, amounts: dict[str, float]) -> None:
    """Refuses a bracket with no amount after it, as in `Al0.1(CoNi)`, if that is ambiguous.

    Its elements could share one part, or have one part each.
    """
    shared = re.sub(r"\)(?!\s*[\d.])", ")1", text)
    if (
        any(amounts.values())
        and largest_gap(*map(normalised, (amounts, _read_ratios(shared)))) > 1e-4
    ):
        raise Refusal(
            "a bracket has no amount, so its elements could share one part or have one each; "
            f'write "{shared}" if they share it, or leave the brackets out'
        )


def _check_total(total: float, text: str, by_weight: bool) -> None:
    """Refuses amounts that do not add up to 100 but look like percentages, and not ratios."""
    if abs(total - 100) <= SLACK or abs(100 * total - 100) <= SLACK:
        return
    if total > 10 and _BALANCE_FIRST.fullmatch(text):
        raise Refusal(
            "its amounts could stand before or after their elements; write it like "
            '"Ti-6Al-4V wt%", or give the last element its amount too'
        )
    if _has_implied_balance(text):
        raise Refusal(
            "its amounts could be ratios, or percentages with the rest as balance; write it like "
            '"Cu-37Zn wt%", or give every element its amount'
        )
    if by_weight or 80 <= total <= 120:
        raise Refusal(f"its amounts add up to {total:g}, not 100")


def _has_implied_balance(text: str) -> bool:
    """Whether a formula seems to give percentages and to leave the balance unstated.

    Examples are `CuZn37`, `TiAl6V4` and `Al10(CoCrFeNi)`.
    """
    parts = _TOKEN.findall(re.sub(r"\([^()]*\)", "X", text))
    amounts = [float(number) for _, number in parts if number]
    grade = _GRADE.match(text)
    large = max(amounts, default=0) >= 10 or bool(grade and float(grade[1]) >= 6)
    return large and len(amounts) < len(parts)


def _read_with_balance(text: str, by_weight: bool) -> dict[str, float]:
    """The percentages in a formula such as `Ti-6Al-4V`, whose first part is the balance."""
    base, *additions = text.split("-")
    amounts: dict[str, float] = defaultdict(float)
    for addition in additions:
        if not (match := _ADDITION.fullmatch(addition)):
            raise Refusal(f'"{addition.strip()}" should be an amount and an element, like 6Al')
        amounts[_element(match[2])] += float(match[1])
    rest = 100 - sum(amounts.values())
    if rest <= 0:
        raise Refusal("the additions leave nothing for the first element")
    shares = _read_ratios(base)
    if not shares or re.search(r"\d", base) or (by_weight and len(shares) > 1):
        raise Refusal("the balance must be one element or, in at%, several in equal parts")
    for name, share in shares.items():
        amounts[name] += rest * share / sum(shares.values())
    return amounts


def _read_ratios(text: str) -> dict[str, float]:
    """The molar ratios in a formula such as `Al0.5CoCrFeNi`, with its brackets multiplied out."""
    groups: list[dict[str, float]] = [defaultdict(float)]
    for word, number in _TOKEN.findall(text):
        if word == "(" and not number:
            groups.append(defaultdict(float))
        elif word == ")" and len(groups) > 1:
            group = groups.pop()
            total = sum(group.values())
            # The group shares its subscript: (CoCrCuFeNi)96Nb4 has 4 at% Nb.
            share = float(number) / total if number and total else 1.0
            for name, amount in group.items():
                groups[-1][name] += amount * share
        else:
            groups[-1][_element(word)] += float(number or 1)
    if len(groups) > 1:
        raise Refusal("a bracket is not closed")
    return groups[0]


def _element(word: str) -> str:
    """The word itself if it is an element's symbol. Any other is refused with the likely cause."""
    if word in SYMBOLS:
        return word
    if word[:-1] in SYMBOLS and word[-1] in "xyz":
        raise Refusal(f'the amount of {word[:-1]} is the variable "{word[-1]}"')
    if word.isdigit():
        raise Refusal("each amount should follow its element, as in Al10Ni90")
    if word.islower():
        raise Refusal(f'"{word}" is no symbol, or lacks its capital letter (Co and CO differ)')
    raise Refusal(f'"{word}" is not an element that alloyloop has data for')
