"""Reading the temperature that a user gives for a CALPHAD run."""

import re
import unicodedata

from alloyloop.domain.errors import Refusal

_ZERO_CELSIUS = 273.15
_LOWEST, _HIGHEST = 200.0, 6000.0
"""The range of accepted temperatures, in kelvin. Databases are fitted up to 6000 K."""


def kelvin_of(written: str | float) -> float:
    """The temperature in kelvin of text like `1173K` or `900 °C`. Refuses one without a unit."""
    plain = re.sub(r"\s|°|º|deg(rees?)?", "", unicodedata.normalize("NFC", str(written)).lower())
    match = re.fullmatch(r"(-?\d+(?:\.\d+)?)(k|kelvin|c|℃|celsius)?", plain)
    if not match:
        raise Refusal(f'"{written}" is not a temperature. Write it like 1173K or 900C.')
    if not match[2]:
        raise Refusal(f"The temperature needs its unit: {match[1]}K or {match[1]}C.")
    kelvin = round(float(match[1]) + (0 if match[2][0] == "k" else _ZERO_CELSIUS), 6)
    if not _LOWEST <= kelvin <= _HIGHEST:
        raise Refusal(f"The temperature must be {_LOWEST:g} to {_HIGHEST:g} K, not {kelvin:g} K.")
    return kelvin
