"""What a shipped law or fitted model is given, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from alloyloop.domain.arrays import Bools, Floats


@dataclass(frozen=True)
class TreatedAlloys:
    """Some alloys, each with its treatment and test condition."""

    elements: tuple[str, ...]
    fractions: Floats
    """The atomic fractions: (alloys, elements)."""
    settings: Mapping[str, Floats]
    """Each setting in its usual unit, by a name such as `ageing_temperature`: (alloys,).

    A setting that is absent, or NaN, is not stated. A step that is skipped has a time of 0.
    """


class Answer(NamedTuple):
    """A prediction for each alloy. The arrays are (alloys,), and finite for any alloy."""

    value: Floats
    error: Floats
    """The standard deviation of another lab's result, which is larger outside the range."""
    in_logs: bool
    """Whether `error` is that of ln(result), and not of the result."""
    known: Bools
    """Whether each alloy and its treatment are within the range of validity."""


class Predictor(Protocol):
    """A shipped law or fitted model that predicts one property."""

    @property
    def name(self) -> str:
        """The name that selects the predictor in `estimate` and in the `knowledge` command."""

    @property
    def title(self) -> str:
        """The predictor in words, for use inside a sentence."""

    @property
    def quantity(self) -> str:
        """The vocabulary's name of the property that it predicts."""

    @property
    def unit(self) -> str:
        """The unit of the predictions."""

    def may_cover(self, material: TreatedAlloys) -> Bools:
        """Whether each alloy could be within the range, by a quick look at its composition alone.

        It is true wherever the `known` of `predict` is.
        """

    def predict(self, material: TreatedAlloys) -> Answer:
        """The predicted value of each alloy, its error, and whether it is within the range."""

    def facts(self) -> dict[str, str]:
        """Texts for a reader, by heading: the source, licence, range, inputs and error."""
