"""Rows of one sample are replicates only if they agree in every column that could matter.

A column does not matter if it is known to be a label or another result, or is listed in `ignore`.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from alloyloop.advice import Place, Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import before_bracket, parse_header
from alloyloop.domain.quantities.numbers import NumberReader, is_blank
from alloyloop.domain.quantities.settings import same_setting
from alloyloop.domain.quantities.units import same_unit
from alloyloop.domain.quantities.vocabulary import QuantityKind, is_test_temperature, quantity_of
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold

_MAX_LEVELS = 100
SEVERAL = " | "
"""The separator between the cells of several rows, where an export shows them as one."""


@dataclass(frozen=True, slots=True)
class Observation:
    """One result of a sample, with the test conditions in its row."""

    property: str
    shown: str
    """The value as the lab wrote it."""
    cells: Mapping[str, str]
    """The row's cells that could be conditions, by header."""
    place: Place
    row: int | None = None
    """Its row in the file that is being read; None if it is on record."""


@dataclass(frozen=True)
class Disagreement:
    """Two results of one sample that differ in a column, and so are no replicates."""

    first: Observation
    second: Observation
    title: str
    """The header of that column in the row of `second`."""
    first_title: str


def is_condition(header: str) -> bool:
    """Whether a column with this header holds a treatment, test condition or other setting."""
    quantity = quantity_of(header)
    is_unknown = quantity.kind == QuantityKind.UNKNOWN
    return quantity.kind in (QuantityKind.TREATMENT, QuantityKind.TEST_CONDITION) or (
        is_unknown and bool(quantity.name)
    )


def could_matter(spec: Spec, header: str) -> bool:
    """Whether a difference in the column with this header can stop results from being replicates.

    That is so for every column except labels, other properties, and those in `[columns] ignore`.
    """
    is_harmless = quantity_of(header).kind in (QuantityKind.LABEL, QuantityKind.PROPERTY)
    return not (is_harmless or is_listed(header, spec.columns.ignore))


def same_header(header: str, wanted: str) -> bool:
    """Whether `header` is `wanted`, perhaps with a unit or a remark that `wanted` leaves out."""
    given, asked = parse_header(header), parse_header(wanted)
    alike = given.key == asked.key and (not asked.unit or same_unit(asked.unit, given.unit))
    return alike or fold(wanted) in (fold(header), fold(before_bracket(header)))


def is_listed(header: str, listed: Collection[str]) -> bool:
    """Whether `header` is the `same_header` as any in a list, such as `[columns] ignore`."""
    return any(same_header(header, wanted) for wanted in listed)


def recorded_observations(
    spec: Spec, record: Record, titles: Collection[str]
) -> Iterator[Observation]:
    """Yields an `Observation` for each of a sample's recorded property values and phase labels.

    Each has those cells of its row that are under the headers `titles`, or that state a treatment
    or a test temperature other than room temperature.
    """
    rows, keys = record.details_by_row(), set(map(_key, titles))
    for name in (*spec.measured, "phase"):
        for value in record.values.get(name, ()):
            cells = {
                title: cell
                for title, cell in rows.get(value.origin, {}).items()
                if _key(title) in keys
                or (_must_be_stated(title, cell) and could_matter(spec, title))
            }
            yield Observation(name, value.text, cells, Place(value.source, value.row))


def disagreements(observations: Sequence[Observation]) -> Iterator[Disagreement]:
    """Each pair of a sample's results whose conditions differ, so that they are no replicates.

    A treatment must agree across all properties. Any other column must agree within each property.
    """
    seen: dict[tuple[str, str], dict[tuple[str, str], Observation]] = defaultdict(dict)
    for result in observations:
        stated, clashes = [], []
        titles = {_key(title): title for title in result.cells}
        for title, cell in result.cells.items():
            treated = quantity_of(title).kind == QuantityKind.TREATMENT
            if result.property == "phase" and not treated:
                continue
            # Two columns of one table are two conditions, although only their units differ.
            key = _key(title) if titles[_key(title)] == title else title
            settings = seen[key, "" if treated else result.property]
            for (other_cell, other_title), other in settings.items():
                # A value that is repeated on the row of each test is no result of that test.
                is_repeated = not treated and other.shown == result.shown
                if not (is_repeated or _agree(cell, title, other_cell, other_title)):
                    clashes.append(Disagreement(other, result, title, other_title))
                    break
            stated.append((settings, (cell, title)))
        yield from clashes
        for settings, setting in () if clashes else stated:
            settings.setdefault(setting, result)
    yield from _unstated(observations)


def _unstated(observations: Sequence[Observation]) -> Iterator[Disagreement]:
    """Yields a `Disagreement` where only the new or only the recorded result states a condition.

    The conditions that count are treatments, and test temperatures other than room temperature.
    """
    recorded = {result.property: result for result in observations if result.row is None}
    for new in (result for result in observations if result.row and result.property != "phase"):
        if not (old := recorded.get(new.property)):
            continue
        for result, other in ((new, old), (old, new)):
            known = set(map(_key, other.cells))
            for title, cell in result.cells.items():
                if _must_be_stated(title, cell) and _key(title) not in known:
                    pair = (replace(o, cells={title: "", **o.cells}) for o in (old, new))
                    yield Disagreement(next(pair), next(pair), title, title)


def _must_be_stated(title: str, cell: str) -> bool:
    """Whether this cell, under the header `title`, is a condition that replicates must state too.

    Those are a treatment, and a test temperature other than room temperature.
    """
    if is_test_temperature(title):
        return not (is_blank(cell) or same_setting(cell, "RT", title))
    return quantity_of(title).kind == QuantityKind.TREATMENT and not is_blank(cell)


def _key(title: str) -> str:
    """A key for a column header, equal for two headers of the same condition in any unit."""
    return "temperature" if is_test_temperature(title) else parse_header(title).key


def refusal_for(sample: str, disagreement: Disagreement) -> Refusal:
    """The refusal of a result whose conditions differ from those of the sample's other results."""
    first, second = disagreement.first, disagreement.second
    title, first_title = disagreement.title, disagreement.first_title
    unit = parse_header(first_title).unit if first_title != title else ""
    here, there = second.cells[title], f"{first.cells[first_title]} {unit}".strip()
    kind = quantity_of(title).kind
    rule = f"Results under another {kind} are no replicates."
    if kind == QuantityKind.UNKNOWN:
        rule = "They are replicates only if that column makes no difference."
    return Refusal(
        f"{here or 'blank'} here, but {there or 'blank'} in {first.place}, and both are about "
        f"{sample}. {rule}",
        place=replace(second.place, column=title),
    )


def remedy_for(cells: Mapping[str, Collection[str]], has_ids: bool) -> Remedy:
    """Advice with the lines to add to campaign.toml for columns in which replicates disagree.

    `cells` has the values of each column, by its header. `has_ids` is whether rows name samples.
    """
    titles = json.dumps(list(cells), ensure_ascii=False)
    subject = "it" if len(cells) == 1 else "each of these"
    own_ids = " (each of its values then needs a sample id of its own)" if has_ids else ""
    lines = [f"Say in campaign.toml what {subject} is: {titles[1:-1]}."]
    lines.append(f"A variable to optimise{own_ids}:")
    wheres, stems = list[str](), [parse_header(title).key for title in cells]
    for title, values in cells.items():
        quoted, levels = json.dumps(title, ensure_ascii=False), _levels(values)
        words = parse_header(title).words or ("setting",)
        if stems.count(parse_header(title).key) > 1:
            words += (quantity_of(title).name or str(len(wheres) + 1),)
        lines += ["  [[process]]", f'  name = "{"_".join(words)}"', f"  column = {quoted}"]
        lines.append(f"  levels = [{', '.join(levels[:_MAX_LEVELS])}]")
        wheres.append(f"{quoted} = {levels[0]}")
    lines.append("A condition of which one value counts, under the objective:")
    lines.append(f"  where = {{ {', '.join(wheres)} }}")
    if not has_ids:
        lines += ["It tells samples apart, under [columns]:", f"  separate = {titles}"]
    lines += ["It makes no difference, or is another result, under [columns]:"]
    return Remedy("\n".join([*lines, f"  ignore = {titles}"]))


def unlike_replicates(spec: Spec, records: Iterable[Record]) -> Iterator[str]:
    """A warning for each sample whose recorded results were measured under different conditions."""
    for record in (record for record in records if len(record.values.get("details", ())) > 1):
        titles = {title for cells in record.details_by_row().values() for title in cells}
        watched = [
            t
            for t in titles
            if quantity_of(t).kind in (QuantityKind.TREATMENT, QuantityKind.TEST_CONDITION)
            and not is_listed(t, spec.columns.ignore)
        ]
        if watched and (
            clash := next(disagreements([*recorded_observations(spec, record, watched)]), None)
        ):
            yield (
                f'{record.id}: results that differ in "{clash.title}" count as one sample\'s '
                f"({clash.first.place}; {clash.second.place}). Take the odd ones back with "
                "`correct`, or list that column as ignore under [columns]."
            )


def _levels(values: Collection[str]) -> list[str]:
    """The distinct cells of a column, each written as a TOML number or string."""
    filled = [value for value in dict.fromkeys(values) if value] or ["-"]
    numbers = [NumberReader(".").value(value) if value[-1].isdigit() else None for value in filled]
    if None in numbers:
        return [json.dumps(value, ensure_ascii=False) for value in filled]
    return [f"{number:.12g}" for number in dict.fromkeys(numbers)]


def _agree(a: str, title: str, b: str, other_title: str) -> bool:
    """Whether two cells, each under its own header, state the same condition.

    An export shows the cells of several rows as one, which agrees with each of them.
    """
    if title == other_title and (a in b.split(SEVERAL) or b in a.split(SEVERAL) or a == b):
        return True
    return same_setting(a, b, title, other_title)
