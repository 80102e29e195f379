"""Problems with a cheap and a dear column. The first column of `values` is the cheap one."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from pools import DATA, Benchmark, on_measured, records
from suite import averaged, composition_grid

from alloyloop.adapters.tables.read import read_table
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.models.simulation import true_values

HTMDEC_ELEMENTS = ("Al", "Co", "Cr", "Cu", "Fe", "Mn", "Ni", "V")
SPACES = ("Al Cr Fe Co Ni", "Ti V Zr Nb Mo", "Mn V Fe Co Ni", "Ti Cr Nb Ta W")


def htmdec(cold_rolled_only: bool = False) -> Benchmark:
    """Every sample with a hardness and a yield strength, remade ones too."""
    name = "htmdec_campaign.xlsx"
    table = read_table((DATA / name).read_bytes(), name, lambda header: 2 * ("Iteration" in header))
    rows = [dict(zip(table.header, cells, strict=True)) for _, cells in table.rows]
    titles = ("Hardness, HV", "Yield Strength (MPa)")
    rows = [row for row in rows if all(isinstance(row[title], float) for title in titles)]
    rolled = np.array([row["Processing"] == "Cold Rolled" for row in rows])
    amounts, values = (
        np.array([[row[t] for t in some] for row in rows], float)
        for some in (HTMDEC_ELEMENTS, titles)
    )
    fractions = amounts / amounts.sum(axis=1, keepdims=True)
    whole = Benchmark("HTMDEC", HTMDEC_ELEMENTS, fractions, values, 8, 0, {"rolled": 1.0 * rolled})
    return replace(whole.part(rolled), treatments={}) if cold_rolled_only else whole


def borg() -> Benchmark:
    """Alloys for which some paper has a hardness, and some a yield strength at room temperature."""
    found = defaultdict(lambda: ([], []))
    for row in records("borg2020_mpea.csv"):
        if row[r"PROPERTY: Test temperature ($^\circ$C)"] in ("", "25.0"):
            for values, title in zip(found[row["FORMULA"]], ("HV", "YS (MPa)"), strict=True):
                values += [float(cell) for cell in [row[f"PROPERTY: {title}"]] if cell]
    rows = [(parse_formula(f), [*map(np.mean, both)]) for f, both in found.items() if all(both)]
    return averaged("Borg", rows, 8)


def measured() -> dict[str, Benchmark]:
    return {
        "HTMDEC: hardness for yield strength": htmdec(),
        "Borg: hardness for yield strength": borg(),
        "`hea_tensile`: yield for tensile strength": on_measured(
            "hea_tensile", {"y_yield_MPa": 1, "y_uts_MPa": 1}
        ),
    }


def simulated(number: int, with_elongation: bool = False) -> Benchmark:
    """Strength is a smooth function, and hardness follows it up to another and to 4% of noise."""
    rng = np.random.default_rng(number)
    alloys = composition_grid(SPACES[number % len(SPACES)], 5).sample(3000, rng)
    own, apart, brittle = (np.log(true_values(f"{n} {number}", alloys)) for n in "abc")
    strength = np.log(true_values("strength", alloys))
    strength = 0.12 * standard(strength) + 0.2 * standard(own)
    logs = [5.7 + strength + 0.05 * standard(apart), 6.7 + strength]
    logs += [3 - 1.5 * strength + 0.25 * standard(brittle)] * with_elongation
    values = np.exp(np.transpose(logs) + rng.normal(size=(len(alloys), len(logs))) * 0.02)
    values[:, 0] *= rng.lognormal(0, 0.035, len(alloys))
    return Benchmark(f"simulated {number}", alloys.elements, alloys.fractions, values, 8)


def standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()
