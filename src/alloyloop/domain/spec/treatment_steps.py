"""The process variables as the steps of a heat treatment, in the order in which they are done."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from alloyloop.domain.quantities.headers import Header, parse_header
from alloyloop.domain.quantities.treatments import STEPS, SettingMeaning, meaning_of
from alloyloop.domain.spec.known_settings import meaning_of_variable
from alloyloop.domain.spec.process import Variable

_ORDINALS = {"second": "2", "2": "2", "ii": "2", "third": "3", "3": "3", "iii": "3"}
_DIMENSIONS = {"temperature", "time", "t", "hours", "minutes", "seconds", "days"}
_FILLER_WORDS = {"p", "of", "treatment", "step", "stage", "first", "1", "st", "nd", "rd"}
_TEST_CONDITIONS = ("test_temperature", "stress")
_TITLES = {"solution": "solution treatment", "hot_work": "hot work", "": "heat treatment"}
_OWN_TITLES = re.compile(r"austeniti|homogeni|harden|extru|forg|roll")
_AFTER_QUENCHING = ("ageing", "tempering")
_QUENCH = re.compile(r"quench|cool")


@dataclass
class TreatmentStep:
    """One step of a treatment, with the process variables that describe it."""

    kind: str
    """The vocabulary's name of the step, such as "ageing" or "cold_work"; empty if it has none."""
    title: str
    temperature: Variable | None = None
    time: Variable | None = None
    cooling: Variable | None = None
    others: list[Variable] = field(default_factory=list)
    """The step's other variables. Coupons that differ in one of them share no furnace run."""

    @property
    def variables(self) -> list[Variable]:
        """All the variables of the step: its temperature, time and cooling, and then the rest."""
        return [*filter(None, (self.temperature, self.time, self.cooling)), *self.others]


def treatment_steps(process: Sequence[Variable], usual_step: str = "") -> list[TreatmentStep]:
    """The steps that are done to coupons, in the order in which they are done.

    The order is that of [[process]], but with no ageing or tempering before a solution treatment. A
    variable that is not understood belongs to every step. A bare time that several steps could have
    belongs to `usual_step`, as it does for the laws.
    """
    steps: dict[tuple[str, int, str], TreatmentStep] = {}
    unplaced = []
    for variable in process:
        meaning, ordinal = _meaning(variable)
        if meaning and meaning.name in _TEST_CONDITIONS:
            continue
        if meaning and meaning.name == "cold_work":
            title = f"cold work {ordinal}".strip()
            step = steps.setdefault(("cold_work", 0, ordinal), TreatmentStep("cold_work", title))
            step.others.append(variable)
            continue
        kind, _, role = meaning.name.rpartition("_") if meaning else ("", "", variable.dimension)
        if role not in ("temperature", "time") or not variable.numeric:
            unplaced.append(variable)
            continue
        stem = " ".join(_stem(variable))
        is_named = not meaning or _OWN_TITLES.search(stem)
        title = stem if is_named and stem else f"{_TITLES.get(kind, kind)} {ordinal}".strip()
        # Homogenising has the meaning of a solution treatment, and is a step of its own.
        key = (kind, int(stem.startswith("homog")), ordinal) if meaning else ("", 0, stem)
        step = steps.setdefault(key, TreatmentStep(kind, title))
        if getattr(step, role):
            step = steps.setdefault((variable.name, 0, ""), TreatmentStep(kind, stem or title))
        setattr(step, role, variable)
    bare = steps.get(("", 0, ""))
    ordered = _paired(list(steps.values()), bare, usual_step)
    for step in [step for step in ordered if _is_doubtful(step, bare) and ordered != [bare]]:
        ordered.remove(step)
        unplaced += step.variables
    ordered = [step for step in ordered if not all(variable.of_melt for variable in step.variables)]
    unplaced = [variable for variable in unplaced if not variable.of_melt]
    if unplaced and all(step.kind == "cold_work" for step in ordered):
        ordered.append(TreatmentStep("", "treatment"))
    for variable in unplaced:
        _attach(variable, [step for step in ordered if step.kind != "cold_work"])
    return _in_order(ordered)


def _meaning(variable: Variable) -> tuple[SettingMeaning | None, str]:
    """Which standard setting a variable is, or None, and the number of its step.

    The number is "2" or "3" if the name says that it is a second or third such step, or else empty.
    """
    if not variable.numeric:
        return None, ""
    words = _words(variable)
    ordinal = next((_ORDINALS[word] for word in words if word in _ORDINALS), "")
    if (meaning := meaning_of_variable(variable)) or variable.quantity:
        return meaning, ordinal
    # The vocabulary knows only first steps, so it is asked about the name without its number.
    name = " ".join(word for word in words if word not in {*_ORDINALS, *_FILLER_WORDS})
    unit = unit_of(variable) or None
    first = Variable(name=name or "x", levels=variable.levels, range=variable.range, unit=unit)
    if variable.dimension and not _DIMENSIONS & {*words}:
        return meaning_of(f"{name} {variable.dimension}", unit or ""), ordinal
    return meaning_of_variable(first), ordinal


def unit_of(variable: Variable) -> str:
    """A variable's unit, from the spec or from a name such as `hours`; empty if there is none."""
    header = parse_header(variable.name)
    ending = "" if header.possible_unit in ("T", "t") else header.possible_unit
    named = (word for word in header.words if word in ("hours", "minutes", "seconds", "days"))
    return variable.stated_unit or header.unit or ending or next(named, "")


def _words(variable: Variable) -> tuple[str, ...]:
    """The words of a variable's name, without its unit."""
    header = parse_header(variable.name)
    if header.possible_unit in ("", "T", "t"):
        return header.words
    return Header(header.stem.removesuffix(header.possible_unit)).words


def _stem(variable: Variable) -> list[str]:
    """The words of a variable's name, without its unit and words like "time", "of" and "step"."""
    return [word for word in _words(variable) if word not in _DIMENSIONS | _FILLER_WORDS]


def _paired(
    steps: list[TreatmentStep], bare: TreatmentStep | None, usual_step: str
) -> list[TreatmentStep]:
    """The steps, with the time or temperature of `bare` moved to the one step that lacks it.

    `bare` is the step of variables such as `hours`, whose names give no step. It is then removed.
    If several steps lack the value, `usual_step` gets it; without that step, nothing changes.
    """
    if not bare or (bare.temperature and bare.time):
        return steps
    role = "time" if bare.time else "temperature"
    lacking = [step for step in steps if step.kind in STEPS and not getattr(step, role)]
    lacking = [step for step in lacking if step.kind == usual_step] or lacking
    if len(lacking) != 1:
        return steps
    setattr(lacking[0], role, getattr(bare, role))
    return [step for step in steps if step is not bare]


def _is_doubtful(step: TreatmentStep, bare: TreatmentStep | None) -> bool:
    """Whether a step is of no known kind and lacks a temperature or a time.

    It may then be no step at all, like a lone `bath_temperature` or `transfer_time`. The step
    `bare`, whose variables name no step, needs only a temperature.
    """
    return not step.kind and not (step.temperature and (step.time or step is bare))


def _attach(variable: Variable, steps: list[TreatmentStep]) -> None:
    """Adds a variable to the steps that it belongs to, changing them in place.

    A quench becomes the `cooling` of its step, if only one step can be meant. Any other variable
    joins the `others` of the steps that its name mentions, or else of all steps.
    """
    words = {*_words(variable)}
    named = [
        step
        for step in steps
        if (main := step.temperature or step.time) and words >= {*_stem(main)} > set()
    ]
    longest = max((len(step.title) for step in named), default=0)
    named = [step for step in named if len(step.title) == longest]
    if _QUENCH.search(variable.name.lower()) and not variable.dimension:
        hardening = [step for step in steps if step.kind == "solution"]
        unhomogenised = [step for step in hardening if not step.title.startswith("homog")]
        unaged = [step for step in steps if step.kind not in _AFTER_QUENCHING]
        quenched = named or unhomogenised or hardening or unaged
        if len(quenched) == 1 and not quenched[0].cooling:
            quenched[0].cooling = variable
            return
    for step in named or steps:
        step.others.append(variable)


def _in_order(steps: list[TreatmentStep]) -> list[TreatmentStep]:
    """The steps, with each solution treatment moved before the first ageing or tempering."""
    ageing = (index for index, step in enumerate(steps) if step.kind in _AFTER_QUENCHING)
    first = next(ageing, len(steps))
    return [*steps[:first], *sorted(steps[first:], key=lambda step: step.kind != "solution")]
