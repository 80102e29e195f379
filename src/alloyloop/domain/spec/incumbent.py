"""[incumbent]: the alloy to beat, with its treatment."""

from collections.abc import Sequence

from pydantic import Field

from alloyloop.domain.alloys.composition import Candidate, Treatment
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.spec.process import Variable, inapplicable
from alloyloop.domain.spec.sections import Name, Number, Section
from alloyloop.domain.spec.space import SpaceSpec
from alloyloop.domain.spec.usual_treatment import usual_treatment
from alloyloop.domain.text import fold


class Incumbent(Section):
    alloy: Name
    """A grade or a formula. It need not keep the rules of the space."""
    set: dict[Name, Number | Name] = Field({})

    def candidate(self, space: SpaceSpec, process: Sequence[Variable]) -> Candidate:
        """What `set` leaves out is the grade's usual setting, or the only one. None is guessed."""
        alloy = space.read(self.alloy, ratios=False)
        stated = dict(_setting(process, name, value) for name, value in self.set.items())
        only = {one.name: one.proposable[0] for one in process if len(one.proposable) == 1}
        known: Treatment = only | usual_treatment(process, alloy) | stated
        idle = inapplicable(process, known)
        if ruled_out := [name for name in stated if name in idle]:
            raise Refusal(f"set: only_if rules out {ruled_out[0]} under the other settings.")
        due = [one.name for one in process if one.name not in idle]
        if missing := [name for name in due if name not in known]:
            blanks = ", ".join(f"{name} = ..." for name in [*stated, *missing])
            raise Refusal(f"give its whole treatment, as in set = {{ {blanks} }}.")
        return Candidate(alloy.composition, {name: known[name] for name in due})


def _setting(process: Sequence[Variable], name: str, value: float | str) -> tuple[str, float | str]:
    """A number may lie outside the variable's levels, and a word may not."""
    variable = next((one for one in process if fold(one.name) == fold(name)), None)
    if not variable:
        hint = nearest(name, [one.name for one in process])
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
