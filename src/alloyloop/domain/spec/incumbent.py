"""[incumbent]: the alloy to beat, with its treatment."""

from collections.abc import Sequence

from pydantic import Field

from alloyloop.domain.alloys.composition import Candidate, Treatment
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.spec.process import Variable, inapplicable
from alloyloop.domain.spec.sections import Name, Number, SpecSection
from alloyloop.domain.spec.space import SpaceSpec
from alloyloop.domain.spec.usual_treatment import usual_treatment
from alloyloop.domain.text import fold


class Incumbent(SpecSection):
    """The alloy to beat. Answers are also given relative to it.

    ```toml
    [incumbent]
    alloy = "AA6061"
    set = { ageing = 175, hours = 8 }
    ```

    It is made first in the next batch, unless it has results. If the feedstock cannot make it,
    `status` says so; test a piece of the grade in its place.

    A sample is a heat of the incumbent if it states that treatment and has that composition. An
    analysed heat counts too, if both of these hold:

    - A column headed `grade`, `alloy`, `material` or `designation` names the grade.
    - Each amount is within half of the nominal amount, or within 0.4 at% of it.
    """

    alloy: Name
    """A grade or a formula. It may break the bounds and constraints of the space.

    Its elements must be among `space.elements`.
    """
    set: dict[Name, Number | Name] = Field({})
    """The incumbent's setting of each process variable, by name.

    A number need not be a level of its variable. A variable that is left out takes its only level,
    or the level nearest to the grade's usual treatment. If it has neither, the spec is refused.
    """

    def candidate(self, space: SpaceSpec, process: Sequence[Variable]) -> Candidate:
        """The incumbent's composition, with a setting for every process variable that applies.

        Refuses it if a setting is neither stated nor has a default.
        """
        alloy = space.read(self.alloy, ratios=False)
        stated = dict(_setting(process, name, value) for name, value in self.set.items())
        only_levels = {
            variable.name: variable.proposable[0]
            for variable in process
            if len(variable.proposable) == 1
        }
        known: Treatment = only_levels | usual_treatment(process, alloy) | stated
        skipped = inapplicable(process, known)
        if ruled_out := [name for name in stated if name in skipped]:
            raise Refusal(f"set: only_if rules out {ruled_out[0]} under the other settings.")
        needed = [variable.name for variable in process if variable.name not in skipped]
        if missing := [name for name in needed if name not in known]:
            blanks = ", ".join(f"{name} = ..." for name in [*stated, *missing])
            raise Refusal(f"give its whole treatment, as in set = {{ {blanks} }}.")
        return Candidate(alloy.composition, {name: known[name] for name in needed})


def _setting(process: Sequence[Variable], name: str, value: float | str) -> tuple[str, float | str]:
    """One entry of `set` as (variable's name, value), both spelt as in [[process]].

    A number may lie outside the variable's levels. An unknown name or word is refused.
    """
    variable = next((known for known in process if fold(known.name) == fold(name)), None)
    if not variable:
        hint = nearest(name, [known.name for known in process])
        raise Refusal(f'set: "{name}" is no process variable.{hint}')
    if variable.numeric:
        if isinstance(value, str):
            raise Refusal(f"set: give {variable.name} as a number, without quotes or a unit.")
        return variable.name, value
    for level in variable.levels:
        if fold(str(level)) == fold(str(value)):
            return variable.name, level
    raise Refusal(
        f"set: {value!r} is not a level of {variable.name}. Add it to levels. To propose only one "
        'level, set "fixed".'
    )
