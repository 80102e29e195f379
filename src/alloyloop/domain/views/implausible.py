"""Implausible values in words, with the commands that settle them."""

from collections.abc import Sequence

from alloyloop.advice import shell_word
from alloyloop.domain.quantities.numbers import bound_cell
from alloyloop.domain.record.facts import OTHER_CONDITIONS, Measurement
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text, counted, with_unit
from alloyloop.domain.views.status_fields import ImplausibleValue

_MOST_DESCRIBED = 5
_REASON = '--reason "..."'


def assignment(spec: Spec, value: Measurement) -> str:
    """A value with its property and unit, like `hardness = 4020 HV`."""
    return f"{value.property} = {with_unit(_cell(value), _unit(spec, value))}"


def statement(spec: Spec, value: Measurement) -> str:
    """A value with its sample, like `ST-001-03 hardness = 4020 HV`."""
    return f"{value.sample} {assignment(spec, value)}"


def implausible_values(spec: Spec, ledger: Ledger, folder: str) -> list[ImplausibleValue]:
    """Every withheld value, oldest first. `folder` is the campaign, as commands should name it."""
    found: list[ImplausibleValue] = []
    for value in ledger.withheld():
        confirm, correct = _commands(ledger, value, folder)
        found.append(
            {
                "sample_id": value.sample,
                "property": value.property,
                "value": value.number or 0.0,
                "bound": value.bound,
                "unit": _unit(spec, value),
                "cause": ledger.records[value.sample].causes[value.id],
                "confirm": confirm,
                "correct": correct,
            }
        )
    return found


def described(spec: Spec, ledger: Ledger, values: Sequence[Measurement]) -> list[str]:
    """A line for each of the first few withheld values, with its cause."""
    lines = []
    for value in values[:_MOST_DESCRIBED]:
        record = ledger.records[value.sample]
        names = " / ".join([record.id, *record.aliases[:1]])
        lines.append(
            f"{names}: {assignment(spec, value)} is implausible. {record.causes[value.id]}"
        )
    return lines


def alerts(spec: Spec, ledger: Ledger, after: int, folder: str) -> list[str]:
    """A message for each of the first few withheld values since an event, and one for the rest."""
    values, messages = ledger.withheld(after), []
    for line, value in zip(described(spec, ledger, values), values, strict=False):
        confirm, correct = _commands(ledger, value, folder)
        messages.append(
            f"{line} It is recorded, but neither the models nor the ranking use it.\n"
            f"  If it is right: {confirm}\n  If it is wrong: {correct}"
        )
    if rest := values[_MOST_DESCRIBED:]:
        where = shell_word(folder)
        message = (
            f"`status --json` lists {counted(len(rest), 'more implausible value')}.\n"
            f"  If all that it lists are right: alloyloop confirm {where} --all {_REASON}"
        )
        if len({value.file for value in values}) == 1 and rest[0].file in ledger.accepted:
            message += (
                f"\n  If the file is wrong: alloyloop correct {where} --withdraw-file "
                f"{str(rest[0].file)[:12]} {_REASON}"
            )
        messages.append(message)
    return messages


def _commands(ledger: Ledger, value: Measurement, folder: str) -> tuple[str, str]:
    """Those that confirm and correct this value, and none of its replicates."""
    subject, name = f"{shell_word(folder)} {value.sample}", value.property
    is_replicated = len(ledger.records[value.sample].values[name]) > 1
    ending = f"--only={shell_word(_cell(value))} {_REASON}" if is_replicated else _REASON
    # `correct` cannot state the conditions of a new value.
    if name.endswith(OTHER_CONDITIONS):
        change = f"--withdraw {shell_word(name)}"
    else:
        change = shell_word(f"{name}=VALUE")
    return (
        f"alloyloop confirm {subject} {shell_word(name)} {ending}",
        f"alloyloop correct {subject} {change} {ending}",
    )


def _cell(value: Measurement) -> str:
    return cell_text(bound_cell(value.number or 0.0, value.bound))


def _unit(spec: Spec, value: Measurement) -> str:
    measured = spec.measured.get(value.property.removesuffix(OTHER_CONDITIONS))
    return value.unit or (measured.stated_unit if measured else "")
