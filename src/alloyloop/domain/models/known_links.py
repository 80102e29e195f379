"""What metallurgy says of how one property follows another, before any sample has both."""

from typing import NamedTuple

from alloyloop.domain.quantities.measures import from_usual_unit
from alloyloop.domain.quantities.vocabulary import family_of
from alloyloop.domain.spec.properties import Property

_TABOR = 2.5
"""Yield strength in MPa for each HV: Tabor's third of the hardness, less some work hardening."""


class KnownLink(NamedTuple):
    """A prior belief that one property is proportional to a power of another."""

    exponent: float
    """The expected power."""
    deviation: float
    """The standard deviation of the exponent."""
    probability: float
    """The prior probability that the link holds in a campaign."""


_LINKS = {
    ("strength", "hardness"): KnownLink(1.0, 0.35, 0.97),
    ("hardness", "strength"): KnownLink(0.85, 0.35, 0.97),
    ("strength", "strength"): KnownLink(0.9, 0.4, 0.93),
    ("hardness", "hardness"): KnownLink(1.0, 0.35, 0.97),
    ("ductility", "hardness"): KnownLink(-1.0, 0.9, 0.8),
    ("ductility", "strength"): KnownLink(-0.8, 0.8, 0.8),
}
"""The known links, by the kinds of (the predicted property, the auxiliary one)."""


def known_link(measured: Property, auxiliary: Property) -> KnownLink | None:
    """The prior power law of `measured` in `auxiliary`, such as strength in hardness, or None.

    The kind of each property is judged by its name.
    """
    return _LINKS.get((_kind(measured), _kind(auxiliary)))


def usual_size(measured: Property, auxiliary: Property, level: float) -> float:
    """A rough value of a property, in its own unit, where the auxiliary property is at `level`.

    It only scales the search before the first result, and is never reported.
    """
    kinds = _kind(measured), _kind(auxiliary)
    if kinds[0] == "ductility":
        return 20.0
    if kinds[0] == kinds[1]:
        return level
    strength, hardness = (measured, auxiliary) if kinds[0] == "strength" else (auxiliary, measured)
    ratio = _TABOR * _unit_size(hardness, "hardness") / _unit_size(strength, "yield_strength")
    return level * ratio if measured is strength else level / ratio


def _unit_size(measured: Property, kind: str) -> float:
    """The factor that converts the property's values to the usual unit of `kind`; 1 if unknown."""
    conversion = from_usual_unit(kind, measured.stated_unit)
    return 1 / conversion.factor if conversion else 1.0


def _kind(measured: Property) -> str:
    """The kind of property that the name suggests, such as "strength" or "ductility"."""
    return family_of(*measured.titles)
