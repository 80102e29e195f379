"""Telling the name of a grade from a formula of molar ratios.

`AlMg3` and `Sn3.0Ag0.5Cu` are spelt like `NbCr2` and `Al0.3CoCrFeNi`, so only chemistry tells them
apart. A grade starts with a base metal and one of the main solutes of that metal's alloys. The
base has no amount: amounts follow their solutes (DIN, ISO) or stand before them (solders, ASTM).
"""

from collections.abc import Sequence

FormulaPart = tuple[str, float | None]
"""An element of a formula, and the number that follows it, if any."""

_MAIN_SOLUTES = {
    "Al": "Cu Fe Li Mg Mn Si Sn Zn",
    "Cu": "Ag Al Be Co Cr Fe Mg Mn Ni P Pb Si Sn Te Ti Zn Zr",
    "Mg": "Ag Al Ca Ce Gd Li Mn Nd Si Sn Y Zn Zr",
    "Zn": "Ag Al Cu Li Mg Mn Ti",
    "Sn": "Ag Bi Cu In Ni Pb Sb Zn",
    "Pb": "Ag Ca Cu Sb Sn",
    "Bi": "Ag Sn",
    "In": "Ag Sn",
    "Ag": "Cu Ni Pd",
    "Au": "Ag Co Cu Ge Ni Si Sn",
    "Pt": "Au Co Cu Ir Rh Ru W",
    "Fe": "Al C Cr Mn Si",
    "Ni": "Al Be Cr Mn",
    "Co": "Cr",
    "Ti": "Al Cu Mo Nb Pd",
    "Zr": "Nb Sn",
    "Nb": "Zr",
    "Ta": "W",
    "Mo": "Re Ti",
    "W": "Re",
}
"""By base metal, the solutes that come first in the names of its grades."""
_ALSO_PRINCIPAL = {"Fe", "Ni", "Co", "Ti", "Zr", "Nb", "Ta", "Mo", "W"}
"""Bases that more often head a multi-principal alloy, like `TiNbZr0.5`, than a grade."""
_TRANSITION = {"Ti", "V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu"}
_COMPOUNDS = (
    "Al2Cu Al2CuLi Al2CuMg Al3Fe Al6Fe Al3Li Al6Mn Al7Cu2Fe Ag3Sn Au3Cu AuCu3 AuSn2 AuSn4 CuAl2 "
    "CuMg2 CuTi2 CuZr2 Cu2Mg Cu2MnAl Cu3Al Cu3P Cu3Si Cu3Sn Cu3Ti Cu4Ti Cu5Zr Fe2Al Fe3Al Fe3C "
    "Fe3Si FeAl2 FeAl3 FeSi2 Mg2Ca Mg2Si Mg2Sn MgZn2 Ni2Al Ni2Cr Ni3Al Ni3Mn NiAl3 Pt3Co Ti2Al "
    "Ti2Cu Ti2Pd Ti3Al TiAl2 TiAl3"
)
"""Intermetallic compounds whose formulas could be taken for grades."""
_FAMILIES = "AlCuMg AlMgMn AlMgSi AlSiCu AlSiMg AlZnMg AlZnMgCu CuCrZr CuNiSi SnAgCu"
"""Grades whose names give no amount at all."""
_BEYOND_RATIOS = 4
"""The amount from which a number is a grade's percentage, and not a molar ratio.

Multi-principal alloys seldom have this many parts of one element to one of the others.
"""


def grade_solutes(parts: Sequence[FormulaPart]) -> list[FormulaPart] | None:
    """The (solute, wt%) pairs if the parts spell a grade such as `AlMg3`; otherwise None.

    The wt% is None for a solute whose amount the name leaves open.
    """
    names, numbers = [name for name, _ in parts], [number for _, number in parts]
    spelt = "".join(name + ("" if number is None else f"{number:g}") for name, number in parts)
    if spelt in _FAMILIES.split():
        return list(parts[1:])
    if len(parts) < 2 or names[1] not in _MAIN_SOLUTES.get(names[0], "").split():
        return None
    if spelt in _COMPOUNDS.split() or not any(numbers) or None not in (numbers[0], numbers[-1]):
        return None
    amounts = numbers[1:] if numbers[0] is None else numbers[:-1]
    if None in amounts and _is_multi_principal(parts, amounts):
        return None
    return list(zip(names[1:], amounts, strict=True))


def _is_multi_principal(parts: Sequence[FormulaPart], amounts: Sequence[float | None]) -> bool:
    """Whether a formula's elements without a number are equal main parts, as in `TiNbZr0.5`.

    Otherwise they are a grade's minor solutes. `amounts` has the number of each element after the
    first, or None.
    """
    (base, _), (first, _) = parts[:2]
    if base in _ALSO_PRINCIPAL:
        return True
    if (amounts[0] or 0) >= _BEYOND_RATIOS:
        return False
    without_amount = {name for name, number in parts[1:] if number is None}
    among_equals = (
        base in ("Al", "Cu") and first in _TRANSITION and len(without_amount & _TRANSITION) > 1
    )
    return among_equals or amounts.count(None) > 2
