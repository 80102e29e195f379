"""Treatments and test conditions in columns that the spec does not name.

Rows of one sample are replicates only if they agree in these.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache

from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import BLANKS, fold, is_unit, split_unit

SEVERAL = " | "
"""Between the cells of several rows, where an export shows them as one."""

_TREATMENT = re.compile(
    r"\b(temper(ed|ing)?|age|aged|age?ing|anneal\w*|solution\w*|homogeni\w+|quench\w*|sinter\w*"
    r"|austeniti[sz]\w+|normali[sz]ing|carburi\w+|nitriding|recrystalli[sz]ation|\w*treat\w*|ht"
    r"|process\w*|route|(cold|hot|warm) (work|roll)\w*|rolling|forging|extrusion|hip|cooling"
    r"|soak\w*|furnace temp\w*|\w*behandlung|auslagerung\w*|gl[üu]h\w+)\b|^p \w|^condition$"
    r"|^(cw|cr|thickness|rolling)? ?reduction( ratio)?$|^state$|热处理|时效|退火|固溶|時効|熱処理"
)
_TEST = re.compile(
    r"\b(temp|\w*temperatur[ea]?s?|stress|load|strain (rate|amplitude|range)|frequency|pressure"
    r"|conditions?|atmosphere|environment|medium|electrolyte|orientation|direction|duration"
    r"|dwell|hold(ing)?|exposure|hours|dose|dpa|[rs]\w* ratio|test (type|mode|method)"
    r"|type of test|loading)\b|^(test )?t( test)?$|温度|应力"
)
_TEST_UNIT = re.compile(r"[cfk]|h|hrs?|hours?|min|s|d|days?|hz|1/s|/s|s-1")
_RESULT = re.compile(
    r"\b(yield\w*|ultimate|flow|proof|tensile stress|break|fracture|failure|rupture|life|residual"
    r"|melting|liquidus|solidus|solvus|transus|curie|debye|n[eé]el|transition|transformation"
    r"|crystalli[sz]ation|onset|hysteresis|solidification|freezing|t[gxlmcsp]|[ma][sfp]|ambient"
    r"|room|lab|hardness|hv|strength|uts|ys|modulus|elongation|size|density)\b"
)
_OF_THE_TEST = re.compile(r"\b(test\w*|applied) (temp\w*|stress|load)|^p \w|\b(temp\w*|time)$")
_BOOKKEEPING = re.compile(
    r"\b(date|timestamp|clock|by|operator|sd|std|stdev|error|calc\w*|predicted|notes?|comments?)\b"
)


class Condition(Enum):
    TREATMENT = "treatment"
    """It makes another material, so it bears on every property."""
    TEST = "test condition"
    """It bears on the property that was measured under it."""


@dataclass(frozen=True)
class Observation:
    """A result with the conditions in its row."""

    property: str
    shown: str
    cells: Mapping[str, str]
    place: str
    row: int | None = None
    """Its row in the file that is being read; None if it is on record."""


@lru_cache(maxsize=4096)
def condition_kind(header: str) -> Condition | None:
    """By its words or its unit. `Yield stress` and `Solvus (°C)` are results."""
    plain = unicodedata.normalize("NFKC", header[:200])
    stem, unit = split_unit(plain)
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", stem).lower()
    words = " ".join(re.findall(r"[^\W\d_]+", spaced))
    treated = _TREATMENT.search(words) or _TREATMENT.search(unit.lower())
    # `Aged hardness` is a result, but `Solution ageing time` and `Rupture test load` are none.
    of_the_test = _OF_THE_TEST.search(words) and (treated or "test" in words or "applied" in words)
    if _BOOKKEEPING.search(words) or (_RESULT.search(words) and not of_the_test):
        return None
    if treated:
        return Condition.TREATMENT
    trailing = re.fullmatch(r".+[ _/](°?C|K|h|hrs?|hours|days|Hz)", stem)
    unit = _unit_key(unit or (trailing[1] if trailing else ""))
    return Condition.TEST if _TEST.search(words) or _TEST_UNIT.fullmatch(unit) else None


def _unit_key(unit: str) -> str:
    return re.sub(r"^(°|º|o(?=c)|degrees?|deg\.?)", "", fold(unit))


def _header_key(header: str) -> tuple[str, str]:
    """Its words, and its unit."""
    stem, unit = split_unit(header)
    words = re.sub(r"temperature", "temp", fold(stem)).replace(".", "")
    return (words, _unit_key(unit)) if not unit or is_unit(unit) else (fold(header), "")


def is_watched(spec: Spec, header: str) -> bool:
    """Whether replicates must agree in this column."""
    return bool(condition_kind(header)) and not any(
        same_header(header, ignored) for ignored in spec.columns.ignore
    )


def same_header(header: str, wanted: str) -> bool:
    (words, unit), (wanted_words, wanted_unit) = _header_key(header), _header_key(wanted)
    alike = words == wanted_words and wanted_unit in ("", unit)
    return alike or fold(wanted) == fold(split_unit(header)[0])


def setting_key(cell: str | float) -> str | float:
    """The form in which conditions are compared: `500 °C` is `500.0`."""
    if not isinstance(cell, str):
        return cell
    number = re.fullmatch(r"([-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d{1,2})?)(?:[°º]?c)?", fold(cell))
    if number:
        return float(number[1].replace(",", "."))
    return "" if cell.lower() in BLANKS else fold(cell)


def recorded_observations(spec: Spec, record: Record) -> Iterator[Observation]:
    rows = record.details_by_row()
    for name in (*spec.measured, "phase") if rows else ():
        for value in record.values.get(name, ()):
            cells = {t: c for t, c in rows.get(value.origin, {}).items() if is_watched(spec, t)}
            yield Observation(name, value.text, cells, f"{value.source}, row {value.row}")


def unlike_results(
    name: str, observations: Iterable[Observation]
) -> Iterator[tuple[Observation, Refusal]]:
    """The results of the sample `name` that were not got under the conditions of earlier ones."""
    for title, first, second in _unlike(observations):
        kind = condition_kind(title) or Condition.TEST
        cell = second.cells[title]
        key = setting_key(cell)
        value = f'"{cell}"' if isinstance(key, str) else f"{key:g}"
        refusal = Refusal(
            f'{second.place}, "{title}": {cell or "blank"} here, but '
            f"{first.cells[title] or 'blank'} in {first.place}, and both are about {name}. Results "
            f"under another {kind.value} are no replicates.\nSay in campaign.toml what it is:\n"
            f'  a variable to optimise: [[process]] with column = "{title}"\n'
            f'  only some rows count: where = {{ "{title}" = {value} }} under the objective\n'
            f'  it makes no difference: ignore = ["{title}"] under [columns]'
        )
        yield second, refusal


def unlike_replicates(spec: Spec, records: Iterable[Record]) -> Iterator[str]:
    """Flags for a record that holds such results all the same."""
    for record in (record for record in records if len(record.values.get("details", ())) > 1):
        if unlike := next(_unlike(recorded_observations(spec, record)), None):
            yield (
                f'{record.id}: results that differ in "{unlike[0]}" count as one sample\'s '
                f"({unlike[1].place}; {unlike[2].place}). Take the odd ones back with `correct`, "
                "or list that column as ignore under [columns]."
            )


def _unlike(observations: Iterable[Observation]) -> Iterator[tuple[str, Observation, Observation]]:
    """A header, an observation, and a later one that differs from it under that header."""
    seen: dict[tuple[str, str], dict[tuple[str, str], Observation]] = defaultdict(dict)
    for one in observations:
        stated, differences = [], []
        for title, cell in one.cells.items():
            treated = condition_kind(title) is Condition.TREATMENT
            if one.property == "phase" and not treated:
                continue
            words, unit = _header_key(title)
            settings = seen[words, "" if treated else one.property]
            for (other_cell, other_unit), other in settings.items():
                units_agree = unit == other_unit or not (unit and other_unit)
                # A value that is repeated on the row of each test is no result of that test.
                repeated = not treated and other.shown == one.shown
                if not (repeated or (units_agree and _agree(cell, other_cell))):
                    shown = other_cell if units_agree else f"{other_cell} {other_unit.upper()}"
                    differences.append((title, replace(other, cells={title: shown}), one))
                    break
            stated.append((settings, (cell, unit)))
        yield from differences[:1]
        for settings, setting in () if differences else stated:
            settings.setdefault(setting, one)


def _agree(a: str, b: str) -> bool:
    """An export shows the cells of several rows as one, which agrees with each of them."""
    return setting_key(a) == setting_key(b) or a in b.split(SEVERAL) or b in a.split(SEVERAL)
