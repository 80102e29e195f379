"""The units of the properties whose spec states none, as the results show them."""

import re
from statistics import median

from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import fold

_BARE_DENSITY = re.compile(
    r"(rel(ative)?|part|bulk|archimedes|optical)*density(pct|percent|td|(of)?theoretical)*"
)
_DENSEST = 23
"""The largest density in g/cm³, a little above osmium's. No metal is as light as 100 kg/m³."""
_FULLY_DENSE = 102
"""The largest relative density in %. A measured density can pass the nominal one a little."""


def recorded_units(spec: Spec, ledger: Ledger) -> dict[str, str]:
    """By measured property that has no unit in the spec, the unit of its recorded results.

    A property whose unit is still unknown is left out.
    """
    units = {}
    for name, measured in spec.measured.items():
        given = (unit for unit, count in ledger.units.get(name, {}).items() if unit and count)
        if not measured.stated_unit and (unit := next(given, "") or _evident(measured, ledger)):
            units[name] = unit
    return units


def _evident(measured: Property, ledger: Ledger) -> str:
    """`%` if the property is a density whose values, like 99.5, must be relative. Else empty."""
    if not _BARE_DENSITY.fullmatch(re.sub(r"\W", "", fold(measured.name))):
        return ""
    values = [x for record in ledger.records.values() for x in record.numbers(measured.name)]
    return "%" if values and _DENSEST < median(values) <= _FULLY_DENSE else ""
