"""The process variables as the steps of a heat treatment, in the order in which they are done."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from alloyloop.domain.quantities.headers import Header, parse_header
from alloyloop.domain.quantities.treatments import STEPS, Meaning, meaning_of
from alloyloop.domain.spec.known_settings import meaning_of_variable
from alloyloop.domain.spec.process import Variable

_ORDINALS = {"second": "2", "2": "2", "ii": "2", "third": "3", "3": "3", "iii": "3"}
_DIMENSIONS = {"temperature", "time", "t", "hours", "minutes", "seconds", "days"}
_IDLE = {"p", "of", "treatment", "step", "stage", "first", "1", "st", "nd", "rd"}
_TEST_CONDITIONS = ("test_temperature", "stress")
_TITLES = {"solution": "solution treatment", "hot_work": "hot work", "": "heat treatment"}
_OWN_TITLES = re.compile(r"austeniti|homogeni|harden|extru|forg|roll")
_AFTER_QUENCHING = ("ageing", "tempering")
_QUENCH = re.compile(r"quench|cool")


@dataclass
class TreatmentStep:
    """One step, with the variables that describe it."""

    kind: str
    """A step of the vocabulary, such as "ageing" or "cold_work"; empty if it knows none."""
    title: str
    temperature: Variable | None = None
    time: Variable | None = None
    cooling: Variable | None = None
    others: list[Variable] = field(default_factory=list)
    """Coupons that differ in one of these share no run."""

    @property
    def variables(self) -> list[Variable]:
        return [*filter(None, (self.temperature, self.time, self.cooling)), *self.others]


def treatment_steps(process: Sequence[Variable], usual_step: str = "") -> list[TreatmentStep]:
    """The steps that are done to coupons, in order. A variable that is not understood is in all.

    The order is that of [[process]], but with no ageing or tempering before a solution treatment.
    A bare time that several steps could have is of `usual_step`, as it is to the laws.
    """
    steps: dict[tuple[str, int, str], TreatmentStep] = {}
    rest = []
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
            rest.append(variable)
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
    found = _paired(list(steps.values()), bare, usual_step)
    for step in [step for step in found if _is_doubtful(step, bare) and found != [bare]]:
        found.remove(step)
        rest += step.variables
    found = [step for step in found if not all(variable.of_melt for variable in step.variables)]
    rest = [variable for variable in rest if not variable.of_melt]
    if rest and all(step.kind == "cold_work" for step in found):
        found.append(TreatmentStep("", "treatment"))
    for variable in rest:
        _attach(variable, [step for step in found if step.kind != "cold_work"])
    return _in_order(found)


def _meaning(variable: Variable) -> tuple[Meaning | None, str]:
    """What it is, and "2" or "3" if its name says that it is of a second or third such step."""
    if not variable.numeric:
        return None, ""
    words = _words(variable)
    ordinal = next((_ORDINALS[word] for word in words if word in _ORDINALS), "")
    if (meaning := meaning_of_variable(variable)) or variable.quantity:
        return meaning, ordinal
    # The vocabulary knows only first steps, so it is asked about the name without its number.
    name = " ".join(word for word in words if word not in {*_ORDINALS, *_IDLE})
    unit = unit_of(variable) or None
    first = Variable(name=name or "x", levels=variable.levels, range=variable.range, unit=unit)
    if variable.dimension and not _DIMENSIONS & {*words}:
        return meaning_of(f"{name} {variable.dimension}", unit or ""), ordinal
    return meaning_of_variable(first), ordinal


def unit_of(variable: Variable) -> str:
    """The unit that the spec or the name gives, as in `hours`; empty if neither does."""
    header = parse_header(variable.name)
    ending = "" if header.possible_unit in ("T", "t") else header.possible_unit
    named = (word for word in header.words if word in ("hours", "minutes", "seconds", "days"))
    return variable.stated_unit or header.unit or ending or next(named, "")


def _words(variable: Variable) -> tuple[str, ...]:
    header = parse_header(variable.name)
    if header.possible_unit in ("", "T", "t"):
        return header.words
    return Header(header.stem.removesuffix(header.possible_unit)).words


def _stem(variable: Variable) -> list[str]:
    return [word for word in _words(variable) if word not in _DIMENSIONS | _IDLE]


def _paired(
    steps: list[TreatmentStep], bare: TreatmentStep | None, usual_step: str
) -> list[TreatmentStep]:
    """A bare `time` goes with the one step that lacks a time, and likewise a `temperature`."""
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
    """Whether it may be no step at all, like a lone `bath_temperature` or `transfer_time`."""
    return not step.kind and not (step.temperature and (step.time or step is bare))


def _attach(variable: Variable, steps: list[TreatmentStep]) -> None:
    """Gives a quench to its step, and any other variable to the step that it names, or to all."""
    words = {*_words(variable)}
    named = [
        step
        for step in steps
        if (own := step.temperature or step.time) and words >= {*_stem(own)} > set()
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
    ageing = (n for n, step in enumerate(steps) if step.kind in _AFTER_QUENCHING)
    first = next(ageing, len(steps))
    return [*steps[:first], *sorted(steps[first:], key=lambda step: step.kind != "solution")]
