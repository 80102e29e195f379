"""Another table's alloys, which are prior knowledge and never samples of the campaign."""

from dataclasses import dataclass, field

from alloyloop.domain.arrays import Floats
from alloyloop.domain.space.candidates import Candidates


@dataclass(frozen=True)
class EarlierTable:
    """The alloys and values of an earlier table, in the terms of this campaign."""

    name: str
    alloys: Candidates
    """The table's alloys, with the space's elements and its own. An unstated setting is NaN."""
    values: dict[str, Floats]
    """The values of each measured property that the table has: (alloys,), NaN where blank."""
    own_treatments: Floats
    """The treatments that are not variables of the campaign: (alloys, inputs).

    They are numbers or one-hot columns, and NaN where blank.
    """
    treatment_names: tuple[str, ...] = ()
    """For each column of `own_treatments`, its header, and its category if it is one-hot."""
    columns: dict[str, str] = field(default_factory=dict)
    """By property, the header that it was read from."""
    foreign_units: dict[str, str] = field(default_factory=dict)
    """By property, the unit of its values, where that is stated and may not be the campaign's."""
    skipped_rows: int = 0
    """How many rows were skipped, because their alloy or a value could not be read."""
    first_fault: str = ""
    """Where the first skipped row is and what is wrong with it, or empty text."""
