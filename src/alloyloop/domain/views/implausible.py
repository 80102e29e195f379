"""Implausible values in words, with the commands that settle them."""

from collections.abc import Sequence

from alloyloop.advice import Command, Remedy
from alloyloop.domain.quantities.numbers import bound_cell
from alloyloop.domain.record.facts import OTHER_CONDITIONS, Measurement
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text, counted, with_unit
from alloyloop.domain.views.status_fields import ImplausibleValue

_MOST_DESCRIBED = 5


def assignment(spec: Spec, value: Measurement) -> str:
    """A value with its property and unit, like `hardness = 4020 HV`."""
    return f"{value.property} = {with_unit(_cell(value), _unit(spec, value))}"


def statement(spec: Spec, value: Measurement) -> str:
    """A value with its sample, like `ST-001-03 hardness = 4020 HV`."""
    return f"{value.sample} {assignment(spec, value)}"


def implausible_values(spec: Spec, ledger: Ledger, folder: str) -> list[ImplausibleValue]:
    """An entry for `status` for each value that is not used because it is implausible.

    The oldest comes first. Each has commands to confirm and correct it, for the campaign `folder`.
    """
    entries: list[ImplausibleValue] = []
    for value in ledger.withheld():
        confirm, correct = _commands(ledger, value, folder)
        entries.append(
            {
                "sample_id": value.sample,
                "property": value.property,
                "value": value.number or 0.0,
                "bound": value.bound,
                "unit": _unit(spec, value),
                "cause": ledger.records[value.sample].causes[value.id],
                "confirm": str(confirm),
                "correct": str(correct),
            }
        )
    return entries


def described(spec: Spec, ledger: Ledger, values: Sequence[Measurement]) -> list[str]:
    """A line for each of the first `_MOST_DESCRIBED` values that says why it is implausible."""
    lines = []
    for value in values[:_MOST_DESCRIBED]:
        record = ledger.records[value.sample]
        names = " / ".join([record.id, *record.aliases[:1]])
        lines.append(
            f"{names}: {assignment(spec, value)} is implausible. {record.causes[value.id]}"
        )
    return lines


def alerts(spec: Spec, ledger: Ledger, after: int, folder: str) -> list[str]:
    """Warnings on the implausible values that were recorded after the event numbered `after`.

    The first `_MOST_DESCRIBED` values get a warning each, and the rest share one. The warnings give
    commands that confirm or correct the values, for the campaign `folder`.
    """
    values, messages = ledger.withheld(after), []
    for line, value in zip(described(spec, ledger, values), values, strict=False):
        confirm, correct = _commands(ledger, value, folder)
        remedies = [Remedy("If it is right", confirm), Remedy("If it is wrong", correct)]
        messages.append(_with_remedies(f"{line} It is recorded, but not used.", remedies))
    if rest := values[_MOST_DESCRIBED:]:
        confirm = Command("confirm", folder, all=True, reason=...)
        remedies = [Remedy("If all that it lists are right", confirm)]
        if len({value.file for value in values}) == 1 and rest[0].file in ledger.accepted:
            withdraw = Command("correct", folder, withdraw_file=str(rest[0].file)[:12], reason=...)
            remedies.append(Remedy("If the file is wrong", withdraw))
        line = f"`status --json` lists {counted(len(rest), 'more implausible value')}."
        messages.append(_with_remedies(line, remedies))
    return messages


def _with_remedies(line: str, remedies: Sequence[Remedy]) -> str:
    """The line, followed by an indented line for each remedy."""
    return "\n  ".join([line, *(remedy.on_one_line for remedy in remedies)])


def _commands(ledger: Ledger, value: Measurement, folder: str) -> tuple[Command, Command]:
    """The command that confirms this one value, and the command that corrects it."""
    sample, name = value.sample, value.property
    only = _cell(value) if len(ledger.records[sample].values[name]) > 1 else None
    if name.endswith(OTHER_CONDITIONS):  # `correct` cannot state the conditions of a new value.
        correct = Command("correct", folder, sample, withdraw=name, only=only, reason=...)
    else:
        correct = Command("correct", folder, sample, f"{name}=VALUE", only=only, reason=...)
    return Command("confirm", folder, sample, name, only=only, reason=...), correct


def _cell(value: Measurement) -> str:
    """A value's number as text, with `>` or `<` before it if it is only a bound."""
    return cell_text(bound_cell(value.number or 0.0, value.bound))


def _unit(spec: Spec, value: Measurement) -> str:
    """The unit of a value: its own, or else the one that the spec states."""
    measured = spec.measured.get(value.property.removesuffix(OTHER_CONDITIONS))
    return value.unit or (measured.stated_unit if measured else "")
