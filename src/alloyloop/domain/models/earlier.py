"""Another table's alloys: prior knowledge, and never samples of the campaign."""

from dataclasses import dataclass, field

from alloyloop.domain.arrays import Floats
from alloyloop.domain.space.candidates import Candidates


@dataclass(frozen=True)
class EarlierTable:
    name: str
    alloys: Candidates
    """With the space's elements and the table's own. A setting that it does not state is NaN."""
    values: dict[str, Floats]
    """By measured property, for those that it has: (alloys,), NaN where a row lacks it."""
    own_treatments: Floats
    """(alloys, inputs): treatments that are no variables of the campaign, as numbers or one-hot;
    NaN where blank."""
    treatment_names: tuple[str, ...] = ()
    """For each of those inputs, its header, and its category if it is one-hot."""
    columns: dict[str, str] = field(default_factory=dict)
    """By property, the header that it was read from."""
    foreign_units: dict[str, str] = field(default_factory=dict)
    """By property, the unit of its values, where that is stated and may not be ours."""
    passed_over: int = 0
    """How many rows have an alloy or a value that could not be read."""
    first_fault: str = ""
