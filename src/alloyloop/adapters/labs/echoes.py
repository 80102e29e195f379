"""Checking the echoes in a lab's reply: the fields that repeat a part of the order."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from math import isfinite
from typing import Any

from alloyloop.adapters.labs.remote import MELT_FIELDS, as_text, field, order_values
from alloyloop.domain.alloys.composition import (
    Composition,
    Unit,
    as_fractions,
    from_weights,
    in_unit,
    normalised,
)
from alloyloop.domain.alloys.rounding import formula_leeway, leeway
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.settings import setting_of
from alloyloop.domain.quantities.units import same_unit
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.record.melt_orders import CouponOrder
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold

_UNIT_OF = {"at_percent": Unit.ATOMIC, "wt_percent": Unit.WEIGHT}
_AMOUNTS = ("composition", "fractions", *_UNIT_OF)
_WHOLE_ORDER = (*_AMOUNTS, "formula", "treatment")
_SPELLINGS = {
    Unit.ATOMIC: re.compile(r"(at|atom|atomic|mol|mole|molar)[.-]?(%|pct|percent|fractions?)?"),
    Unit.WEIGHT: re.compile(r"(wt|weight|mass)[.-]?(%|pct|percent|fractions?)?"),
}
_BALANCE = re.compile(r"bal(\.|ance)?", re.IGNORECASE)
_SMALLEST_BALANCE = 5.0
"""The smallest amount, in percent, that a reply may leave out as the balance."""


class WrongEcho(Refusal):
    """A field of a reply, at `path`, that contradicts what was ordered."""

    def __init__(self, path: str) -> None:
        super().__init__(f'gives a "{path}" that is not the one that was ordered')
        self.path = path


def amount_unit(written: Any) -> Unit | None:
    """The unit of composition that a text like "wt%" or "mole fraction" names, or None."""
    return next(
        (unit for unit, form in _SPELLINGS.items() if form.fullmatch(fold(str(written)))), None
    )


class Echoes:
    """Checks that the fields of a reply agree with one sample's order, and notes which do."""

    def __init__(self, spec: Spec, sample: Sample, sent: Mapping[str, str]) -> None:
        """Sets up the checks that a lab's replies agree with what was ordered for `sample`.

        `sent` maps each field that the lab was sent to the name of its value in `order_values`.
        """
        self.spec, self.sample, self._sent = spec, sample, sent
        self._order = order_values(spec, sample)
        self._variables = [variable.name for variable in spec.process]
        names_a_melt = isinstance(sample, CouponOrder) or spec.melts or "melt_id" in sent.values()
        self._of_melt = MELT_FIELDS if names_a_melt else ()
        self.agreed: set[str] = set()
        """Which of composition, treatment and melt the checked objects have repeated correctly."""

    @property
    def names(self) -> list[str]:
        """The names of the reply fields that are compared with the sample's order."""
        standard = [
            *_WHOLE_ORDER,
            "unit",
            *self.spec.space.elements,
            *self._variables,
            *self._of_melt,
        ]
        return [*standard, *(path for path, name in self._sent.items() if name in standard)]

    def subject(self, name: str) -> str:
        """The part of the order that a field is about: "composition", "treatment" or "melt"."""
        source = self._sent.get(name, name)
        if source in self._of_melt:
            return "melt"
        is_treatment = fold(source) == "treatment" or source in self._variables
        return "treatment" if is_treatment else "composition"

    def check_all(self, body: Any, main: Iterable[Any], skip: Iterable[Any] = ()) -> None:
        """Raises `WrongEcho` if a JSON object in `body` contradicts the sample's order.

        The objects in `skip` are not checked. An element or a unit is checked only in the `main`
        objects and in those that hold the sample's id, since elsewhere it may belong to an
        analysis.
        """
        main_ids, skipped = set(map(id, main)), set(map(id, skip))
        for part in objects_in(body):
            if id(part) not in skipped:
                is_main = id(part) in main_ids or self.sample.id in part.values()
                self.check(part, self.names if is_main else [*_WHOLE_ORDER, *self._variables])

    def check(self, part: Mapping[str, Any], names: Iterable[str]) -> set[str]:
        """The keys of `part`, among `names`, whose values agree with the sample's order.

        Raises `WrongEcho` if a value contradicts the order. The `subject` of each key that agrees
        is added to `agreed`, except for `unit` and `new_melt`.
        """
        sources = {_spelling(part, name): self._sent.get(name, name) for name in names}
        fields = {name: field(part, name) for name in sources}
        given = {
            name: value
            for name, value in fields.items()
            if value not in (None, "", []) and (value != {} or sources[name] == "treatment")
        }
        unit_field = next((name for name in given if sources[name] == "unit"), "unit")
        stated = amount_unit(field(part, unit_field))
        has_amounts = any(sources[name] in _AMOUNTS for name in given)
        repeated = set()
        for name, value in given.items():
            source, subject = sources[name], self.subject(name)
            if subject == "treatment":
                agrees = self._same_treatment(source, value)
            elif subject == "melt":
                agrees = self._same_melt(source, value)
            elif source == "unit":
                agrees = (has_amounts or self._is_expected(stated)) if stated else None
            else:
                agrees = self._same_alloy(source, value, stated)
            if agrees is False:
                raise WrongEcho(name)
            if agrees:
                repeated.add(name)
                if source not in ("unit", "new_melt"):
                    self.agreed.add(subject)
        return repeated

    def _is_expected(self, unit: Unit) -> bool:
        """Whether `unit` is that of the space, of sent amounts or of a measured property."""
        sent = {_UNIT_OF.get(name) for name in self._sent.values()}
        measured = any(same_unit(prop.stated_unit, unit) for prop in self.spec.measured.values())
        return unit in {self.spec.space.shown_unit, *sent} or measured

    def _same_melt(self, source: str, value: Any) -> bool | None:
        """Whether `value` equals the ordered `melt_id` or `new_melt`, as `source` selects.

        The result is None if the value has the wrong type for that field.
        """
        if source == "melt_id":
            is_an_id = not isinstance(value, dict | list)
            return id_key(as_text(value)) == id_key(self._order[source]) if is_an_id else None
        flag = {"true": True, "1": True, "false": False, "0": False}.get(as_text(value).lower())
        return None if flag is None else flag == self._order[source]

    def _same_treatment(self, source: str, value: Any) -> bool | None:
        """Whether `value` equals the ordered treatment, or the level of the variable `source`.

        The whole treatment is compared if `source` is "treatment". The result is None if the value
        says nothing about any process variable.
        """
        ordered = self.sample.treatment
        if source != "treatment":
            return _setting(value) == _setting(ordered.get(source))
        if not self._variables:
            return True if value == {} else None
        if isinstance(value, list):
            readings = _as_objects(value, self._variables)
            return any(self._same_treatment(source, reading) for reading in readings)
        if not isinstance(value, dict):
            return _setting(value) in map(_setting, [as_text(ordered), *ordered.values()])
        given = {fold(name): level for name, level in value.items()}
        was_sent = "treatment" in self._sent.values()
        if any(
            _setting(given.get(fold(name))) != _setting(ordered.get(name))
            for name in self._variables
            if was_sent or fold(name) in given
        ):
            return False
        return True if given.keys() & map(fold, self._variables) or not ordered else None

    def _same_alloy(self, source: str, value: Any, stated: Unit | None) -> bool:
        """Whether a value is the ordered composition, formula or amount of one element.

        `source` names which of them it is. Without a `stated` unit, either unit may match.
        """
        if isinstance(value, list) and source in _AMOUNTS:
            stated = amount_unit(field(value, "0.unit")) or stated
            readings = _as_objects(value, self.spec.space.elements)
            return any(self._same_alloy(source, reading, stated) for reading in readings)
        unit = _UNIT_OF.get(source, stated)
        units = [unit] if unit else list(Unit)
        if source in self.spec.space.elements:
            return any(self._fits({source: value}, unit) for unit in units)
        if isinstance(value, str):
            return value == as_text(self._order[source]) or self._same_formula(value)
        return isinstance(value, dict) and any(self._same_amounts(value, unit) for unit in units)

    def _same_formula(self, written: str) -> bool:
        """Whether a formula is the ordered alloy, within the rounding of its digits."""
        try:
            composition = self.spec.space.composition_of(written)
        except Refusal:
            return False
        return self._is_the_sample(composition, formula_leeway(composition))

    def _same_amounts(self, amounts: Mapping[str, Any], unit: Unit) -> bool:
        """Whether the amounts are those of the order. Only the balance may be left out."""
        ordered = in_unit(self.sample.composition, unit)
        given = {name: x for name, x in amounts.items() if not _BALANCE.fullmatch(str(x))}
        left_out = [ordered[name] for name in ordered.keys() - given.keys()]
        if len(left_out) > 1 or any(amount < _SMALLEST_BALANCE for amount in left_out):
            return False
        return self._fits(given, unit)

    def _fits(self, amounts: Mapping[str, Any], unit: Unit) -> bool:
        """Whether these amounts, in percent or as fractions, round to the ordered ones."""
        try:
            numbers = {name: float(amount or 0) for name, amount in amounts.items()}
        except (TypeError, ValueError, OverflowError):
            return False
        if not all(isfinite(x) and 0 <= x <= 100 for x in numbers.values()):
            return False
        ordered = in_unit(self.sample.composition, unit)
        if {name for name, x in numbers.items() if x} != ordered.keys() & numbers.keys():
            return False
        convert = from_weights if unit == Unit.WEIGHT else normalised
        for scale in (1, 100):
            percent = ordered | {
                name: round(scale * x, 10) or x for name, x in numbers.items() if x
            }
            composition = {name: x for name, x in convert(percent).items() if x}
            if self._is_the_sample(composition, leeway(composition, percent)):
                return True
        return False

    def _is_the_sample(self, composition: Composition, rounding: Composition) -> bool:
        """Whether a composition is the ordered one, given each amount's rounding error in at%."""
        space = self.spec.space
        alloys = [composition, self.sample.composition, rounding]
        given, ordered, leeways = 100 * as_fractions(alloys, space.elements)
        return bool(space.same(given, ordered, leeways, space.elements))


def objects_in(body: Any) -> Iterator[dict[str, Any]]:
    """Yields every object in a JSON value, at any depth."""
    stack = [body]
    while stack:
        if isinstance(part := stack.pop(), dict):
            yield part
            stack += part.values()
        elif isinstance(part, list):
            stack += part


def _spelling(part: Mapping[str, Any], name: str) -> str:
    """The key of `part` that equals `name`, or `name` itself if there is no such key.

    For the names in `_WHOLE_ORDER`, the match ignores case, spaces and underscores.
    """
    if name in part or name not in _WHOLE_ORDER:
        return name
    return next((key for key in part if fold(key) == fold(name)), name)


def _as_objects(items: list[Any], names: Collection[str]) -> Iterator[dict[str, Any]]:
    """Yields each way to read a list like `[{"element": "Al", "amount": 30}]` as `{"Al": 30}`."""
    rows = [dict(enumerate(item)) if isinstance(item, list) else item for item in items]
    if not all(isinstance(row, dict) for row in rows):
        return
    for label in rows[0]:
        labels = [str(row.get(label)) for row in rows]
        if len({*labels}) == len(rows) and {*labels} & {*names}:
            for key in rows[0].keys() - {label}:
                yield dict(zip(labels, (row.get(key) for row in rows), strict=True))


def _setting(level: Any) -> str | float:
    """A process variable's level as a number or a word, so that levels can be compared."""
    return setting_of("" if level is None else str(level), decimal=".").value
