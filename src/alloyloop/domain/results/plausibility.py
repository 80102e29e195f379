"""Which new values are physically implausible, and so are withheld.

A value is judged once, when it is recorded, so that no upgrade changes what a proposal knew.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache

from alloyloop.domain.knowledge.plausible import PlausibleRange, broken_range, plausible_ranges
from alloyloop.domain.quantities.measures import unit_key
from alloyloop.domain.quantities.numbers import is_blank
from alloyloop.domain.quantities.settings import same_setting
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of
from alloyloop.domain.record.facts import OTHER_CONDITIONS, Measurement, Withholding
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import Cell, cell_text

_WORD = re.compile(r"[^ _,(\[]+")


def withholdings(spec: Spec, ledger: Ledger, values: Iterable[Measurement]) -> list[Withholding]:
    """A `Withholding` for each of these values that is implausible for its sample's composition.

    The values must be in the ledger. Those of a simulated or table lab are never withheld, and nor
    is a value that a person has confirmed before.
    """
    if spec.lab.is_virtual:
        return []

    @cache
    def ranges_of(name: str, unit: str) -> list[PlausibleRange]:
        measured = spec.measured.get(name.removesuffix(OTHER_CONDITIONS))
        return ranges_in(measured, measured.stated_unit or unit) if measured else []

    confirmed = {_key(ledger.measurements[fact.measurement]) for fact in ledger.confirmations}
    facts = []
    for value in values:
        if value.number is None or not (ranges := ranges_of(value.property, value.unit)):
            continue
        record = ledger.records[value.sample]
        judged = (ranges, record.sample.composition, value.number, value.bound)
        if not (broken := broken_range(*judged)) or _key(value) in confirmed:
            continue
        if any(is_hot_or_cold(*stated) for stated in _conditions(spec, record, value)):
            broken = broken_range(*judged, at_room_temperature=False)
        if broken:
            facts.append(Withholding(value.id, broken.cause(value.number)))
    return facts


def ranges_in(measured: Property, unit: str) -> list[PlausibleRange]:
    """The plausible ranges of a property whose values are in `unit`.

    If `unit` is empty, a unit at the end of the property's name is used. The list is empty unless
    both the quantity and the unit are certain.
    """
    if not (measure := measured.in_unit(unit).measure):
        return []
    endings = (title[word.start() :] for title in measured.titles for word in _WORD.finditer(title))
    is_stated = unit or any(unit_key(ending) == unit_key(measure.unit) for ending in endings)
    return plausible_ranges(measure) if is_stated else []


def _key(value: Measurement) -> tuple[str, str, float | None, str]:
    """A key that is the same for a value and a later repeat of it on the same sample."""
    return value.sample, value.property, value.number, value.bound


def _conditions(spec: Spec, record: Record, value: Measurement) -> Iterator[tuple[str, Cell]]:
    """Each header and cell that may say how a value was tested."""
    yield from record.treatment.items()
    if value.conditions:
        yield from json.loads(value.conditions).items()
        return
    yield from spec.measured[value.property.removesuffix(OTHER_CONDITIONS)].where.items()
    rows = record.details_by_row()
    for cells in [rows[value.origin]] if value.origin in rows else rows.values():
        yield from cells.items()


def is_hot_or_cold(header: str, cell: Cell) -> bool:
    """Whether a cell under this header may be a test temperature other than room temperature."""
    quantity = quantity_of(header)
    if quantity.name != "temperature" or quantity.kind == QuantityKind.TREATMENT or is_blank(cell):
        return False
    return not same_setting(cell_text(cell), "RT", header)
