"""What published alloys say of a property, before the lab has measured any."""

from collections.abc import Callable
from dataclasses import dataclass

from alloyloop.domain.arrays import Floats
from alloyloop.domain.space.candidates import Candidates


@dataclass(frozen=True)
class LiteratureEstimate:
    """A literature model, in the unit of one measured property."""

    title: str
    unit: str
    log_error: float
    """Standard deviation of ln(measured / predicted), with whole alloy systems held out."""
    predict: Callable[[Candidates], Floats]

    def __call__(self, alloys: Candidates) -> Floats:
        """Positive and finite for any alloy, whatever its treatment: (alloys,)."""
        return self.predict(alloys)
