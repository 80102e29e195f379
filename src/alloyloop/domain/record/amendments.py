"""Which edits to a running campaign's spec are safe."""

import json
import re
from itertools import chain, product
from typing import Any

from alloyloop.domain.alloys.composition import largest_gap
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.quantities.numbers import bound_cell
from alloyloop.domain.quantities.settings import same_setting
from alloyloop.domain.quantities.units import same_unit
from alloyloop.domain.record.conditions import same_header
from alloyloop.domain.record.facts import OTHER_CONDITIONS, TEXT_PROPERTIES, Measurement, Request
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.orders import open_orders
from alloyloop.domain.record.states import UNSENT, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import Cell, cell_text, fold


def check_amendment(old: Spec, new: Spec, ledger: Ledger) -> None:
    """Refuses an edit that would change what recorded results mean."""
    if ledger.records and old.simulated != new.simulated:
        raise Refusal("simulated and real results cannot share a campaign. Start a new folder.")
    if old.lab.kind != new.lab.kind:
        _check_nothing_is_out(old, ledger)
    _check_names(old, new, ledger)
    _check_tests(old, new, ledger)
    _check_melts(old, new, ledger)
    for record in ledger.records.values():
        if dropped := {*record.sample.composition, *record.as_made.composition} - {
            *new.space.elements
        }:
            name = min(dropped)
            if new.space.alloy:
                raise Refusal(
                    f"{record.id} contains {name}, and space.alloy does not. Keep its elements "
                    f"beside alloy: elements = {json.dumps(old.space.elements)}."
                )
            raise Refusal(
                f"{name} cannot be dropped from elements, because {record.id} contains it. "
                f"To stop proposing it, set bounds = {{ {name} = [0, 0] }}."
            )
        _check_treatment(old, new, record)
        _check_units(old, new, record)
        _check_levels(old, new, record)
        _check_where(old, new, record)
        record.has_wanted_phase(new)
    if ledger.records and old.space.shown_unit != new.space.shown_unit:
        _check_formulas(old, new)
        _check_instrument_is_told(new, ledger)


def check_new_settings(old: Spec | None, new: Spec) -> None:
    """Refuses settings that break a rule which is newer than database format 1.

    Only settings that differ from `old` are checked, so that what a campaign has accepted stays
    valid.
    """
    with at("[seeding] include"):
        for formula in {*new.seeding.include} - {*(old.seeding.include if old else ())}:
            alloy = new.space.read(formula, ratios=False)
            if alloy.grade and new.space.composition_of(formula) != alloy.composition:
                raise Refusal(f'"{formula}" is a formula too. Write "{alloy.grade.formula}".')
    taken = {*TEXT_PROPERTIES, "pareto", "remake_of", "measurements"}
    for element in new.space.elements:
        taken |= {f"measured_{element}", f"{element}_g", f"{element}_wt%"}
    taken |= {f"{name}{end}_replicates" for name in new.measured for end in ("", "_sd")}
    # Only properties share their names with what the record keeps as text.
    free = {
        variable.name for variable in new.process if fold(variable.name) in ("treatment", "details")
    }
    for name in sorted(_names(new) - free - (_names(old) if old else set())):
        if fold(name) in map(fold, taken):
            raise Refusal(
                f'alloyloop uses the name "{name}" itself. Choose another, and keep the header '
                f'with column = "{name}" if your files have it.'
            )


def _names(spec: Spec) -> set[str]:
    """The names of the spec's measured properties, objectives and process variables."""
    return {*spec.measured, *(o.name for o in spec.objectives), *(v.name for v in spec.process)}


def _check_nothing_is_out(spec: Spec, ledger: Ledger) -> None:
    """Refuses a change of lab while the present lab has samples.

    Only the present lab is asked for results. A sent sheet comes back by the inbox anyway.
    """
    stages = (Stage.PREPARED,) if spec.lab.kind == "folder" else (Stage.PREPARED, Stage.SENT)
    if out := [record.id for record in ledger.pending(spec) if record.stage in stages]:
        raise Refusal(
            f"lab.kind cannot change while the {spec.lab.kind} lab has {out[0]}. The change "
            "applies by itself once that lab's samples are back, or cancelled."
        )


def _check_tests(old: Spec, new: Spec, ledger: Ledger) -> None:
    """Refuses to rename or remove an awaited test, or to move it away from the lab that has it."""
    labs = {test.name: test.lab_beside(new.lab).kind for test in new.tests}
    for order in open_orders(old, ledger):
        at_a_lab = order.stage in (Stage.PREPARED, Stage.SENT) and order.moves[-1].lab != "folder"
        if order.fact.test not in labs or (
            at_a_lab and labs[order.fact.test] != order.moves[-1].lab
        ):
            raise Refusal(
                f"{order.label} is awaited, so that test must keep its name and its lab. The "
                "change applies by itself once its orders are answered, or cancelled."
            )


def _check_melts(old: Spec, new: Spec, ledger: Ledger) -> None:
    """Refuses to remove [melts] while coupons are awaited, or to set `of_melt` wrongly.

    A variable cannot become `of_melt` if the coupons of any melt differ in it.
    """
    if old.melts and not new.melts and (out := [r for r in ledger.pending(old) if r.sample.melt]):
        raise Refusal(
            f"[melts] cannot be removed while {out[0].id}, a coupon of {out[0].melt}, is awaited. "
            "The change applies by itself once the coupons are back, or cancelled."
        )
    shared = [name for name in new.melt_variables if name not in old.melt_variables]
    for name, melt in product(shared, ledger.melts):
        coupons = (record for record in ledger.coupons_of(melt) if not record.was_never_made)
        if len({record.treatment.get(name) for record in coupons} - {None}) > 1:
            raise Refusal(f"{name} cannot be of_melt, because the coupons of {melt} differ in it.")


def _check_names(old: Spec, new: Spec, ledger: Ledger) -> None:
    """Refuses to rename a property that has recorded values, which would hide them from the models.

    A new name cannot be told from another property, so the old one has to stay in either case.
    """
    recorded = {value.property for value in ledger.live()}
    gone = sorted((old.measured.keys() - new.measured.keys()) & recorded)
    if gone and (added := sorted(new.measured.keys() - old.measured.keys() - recorded)):
        raise Refusal(
            f'{gone[0]} has recorded values, so it cannot be renamed "{added[0]}". Keep the name; '
            "if result files head it differently, give that header as column. If "
            f"{added[0]} is another property, under another header, keep {gone[0]} under "
            "[[properties]] for this edit."
        )


def _check_formulas(old: Spec, new: Spec) -> None:
    """Refuses a new `space.unit` that would turn a formula without a unit into another alloy."""
    before, after = (
        {
            f'[sheet] feedstock "{name}"': feedstock.alloy
            for name, feedstock in spec.sheet.feedstock.items()
        }
        | {f'[seeding] include "{text}"': text for text in spec.seeding.include}
        | ({"[incumbent] alloy": spec.incumbent.alloy} if spec.incumbent else {})
        for spec in (old, new)
    )
    for place, text in after.items():
        if text in before.values() and largest_gap(
            *(spec.space.read(text, tramps=True).composition for spec in (old, new))
        ):
            raise Refusal(
                f"{place} was in {old.space.shown_unit}, and space.unit would make it another "
                f'alloy. Give its unit, as in "{text} {old.space.shown_unit}".'
            )


def _check_instrument_is_told(new: Spec, ledger: Ledger) -> None:
    """Refuses a new `space.unit` if an instrument in use is sent amounts without their unit."""
    used = {move.lab for record in ledger.asked for move in record.moves}
    used |= {move.lab for move in ledger.order_moves}
    for lab in (new.lab, *(test.lab_beside(new.lab) for test in new.tests)):
        settings = {fold(key): value for key, value in (lab.model_extra or {}).items()}
        told: set[object] = set()
        if lab.kind == "http":
            told = {*re.findall(r"\{(\w+)\}", str(settings.get("submit")))}
        elif lab.kind == "madsci":
            told = {*settings.get("arguments", {"": "composition"}).values()}
        bare = told & {"composition", "fractions", "formula", *new.space.elements}
        if lab.kind in used and bare and "unit" not in told:
            raise Refusal(
                f"the {lab.kind} lab gets amounts without their unit, so space.unit cannot change. "
                "Give it at_percent or wt_percent in their place, or the unit beside them."
            )


def requests(old: Spec, new: Spec, ledger: Ledger) -> list[Request]:
    """A `Request` for each pending sample that must await more results after this spec edit.

    A sample gets the results of the `new` spec if it has not gone out, or if the edit removes a
    result that it lacks. Otherwise, renaming that result would settle the sample without a value.
    """
    return [
        Request(record.id, new.awaited)
        for record in ledger.pending(old)
        if not {*new.awaited} <= {*record.awaited}
        and (record.stage in UNSENT or not {*record.missing(old)} <= {*new.awaited})
    ]


def _check_treatment(old: Spec, new: Spec, record: Record) -> None:
    """Refuses to remove a process variable or level that a sample had, or to change its unit."""
    variables = {variable.name: variable for variable in new.process}
    units = {variable.name: variable.unit for variable in old.process}
    for name, value in record.treatment.items():
        variable = variables.get(name)
        if not variable or (isinstance(value, str) and value not in variable.levels):
            raise Refusal(
                f"{record.id} was made with {name} = {value}, so that variable and level must "
                'stay. To propose only one level, set "fixed".'
            )
        if variable.numeric == isinstance(value, str) or units[name] not in (None, variable.unit):
            raise Refusal(f"the unit or kind of {name} cannot change, as {record.id} used it.")


def _check_units(old: Spec, new: Spec, record: Record) -> None:
    """Refuses to change the unit of a sample's recorded property, or to make it a computed one."""
    for name in new.computed:
        if record.values.get(name):
            raise Refusal(f"{name} was measured; give the computed one another name.")
    for name, measured in new.measured.items():
        unit = measured.stated_unit
        before = old.measured[name].stated_unit if name in old.measured else ""
        for value in record.values.get(name, ()):
            recorded = value.unit or before
            if recorded and (unit or before) and not same_unit(recorded, unit):
                raise Refusal(
                    f"{name} was recorded in {recorded}, so its unit cannot change. "
                    "Add an objective under another name for the new unit."
                )


def _check_levels(old: Spec, new: Spec, record: Record) -> None:
    """Refuses new `levels` unless each recorded value is one of them, and keeps its score."""
    for name, measured in new.measured.items():
        before = old.measured.get(name)
        if before and before.levels == measured.levels:
            continue
        for value in chain(*(record.values.get(n, ()) for n in (name, name + OTHER_CONDITIONS))):
            if value.number is None:
                continue
            # Of a property that has been out of the spec, only the lab's own word is known.
            known = value.text if value.is_word else bound_cell(value.number, value.bound)
            meaning = before.cell(value.number, value.bound) if before else known
            if not _keeps_its_score(measured, meaning, value):
                raise Refusal(
                    f"{record.id} has {name} = {cell_text(meaning)}, which would have another "
                    f"meaning, or none, after this change of levels. {_advice(meaning, value)}"
                )


def _keeps_its_score(measured: Property, meaning: Cell, value: Measurement) -> bool:
    """Whether a recorded value keeps its number under the new levels of `measured`.

    `meaning` is the level, number or bound that the value was under the old spec.
    """
    if not measured.levels:
        return bool(value.bound) or not isinstance(meaning, str)
    try:
        return measured.scale.read(meaning, measured.column or measured.name) == value.number
    except Refusal:
        return False


def _advice(meaning: Cell, value: Measurement) -> str:
    """The advice, for a refusal, on how to change `levels` so that this value keeps its meaning."""
    if isinstance(meaning, str) and not value.bound:
        return (
            "Keep each recorded level in its place in the list; new levels can follow them. For "
            "another scale, add a property under another name."
        )
    return (
        "List the recorded numbers themselves, worst first, as in levels = [1, 0]. If this value "
        "is wrong, use `correct` first."
    )


def _check_where(old: Spec, new: Spec, record: Record) -> None:
    """Refuses a new `where` (required test conditions) that a recorded value does not meet."""
    for name, measured in new.measured.items():
        before = old.measured[name].where if name in old.measured else {}
        if measured.where == before or not record.values.get(name):
            continue
        rows = record.details_by_row()
        for value in record.values[name]:
            known = before | rows.get(value.origin, {})
            for (title, cell), (wanted, setting) in product(known.items(), measured.where.items()):
                if same_header(title, wanted) and not same_setting(cell, setting, title, wanted):
                    raise Refusal(
                        f'{record.id} has a {name} under "{title}" = {cell}, which where would '
                        "rule out. Take that value back with `correct --withdraw`, or add an "
                        "objective under another name."
                    )


def differences(old: Spec, new: Spec) -> list[str]:
    """The dotted names of the settings that differ."""

    def walk(a: Any, b: Any, path: str) -> list[str]:
        if isinstance(a, dict) and isinstance(b, dict):
            return [d for key in a | b for d in walk(a.get(key), b.get(key), f"{path}.{key}")]
        return [] if a == b else [path[1:]]

    return walk(old.model_dump(), new.model_dump(), "")
