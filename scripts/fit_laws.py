"""Refits the laws' constants to the published tables, and measures each law's error on them.

    python scripts/fit_laws.py DATA_FOLDER

A refit starts from the constants in the law's own file, and is drawn towards them, so that it keeps
their physical meaning where a table says little.
"""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from family_tables import elements_of, read_table
from handbook_grades import with_handbook
from scipy.optimize import least_squares
from scipy.stats import norm

from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.knowledge.files import tables
from alloyloop.domain.knowledge.laws import Law, laws, written_laws
from alloyloop.domain.knowledge.predictor import TreatedAlloys
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS

TARGET = Path(__file__).parents[1] / "src/alloyloop/knowledge/laws/refitted/constants.toml"
FOLDS = 4
HANDBOOK_WEIGHT = 1.5
"""Of the residual of a common grade, against that of a paper's only row."""
PRIOR_SPREAD = 0.35
"""The standard deviation of ln(refitted constant / written constant) before the table is seen."""


class Check(NamedTuple):
    table: str
    groups: str
    """What is held out whole."""
    laws: tuple[str, ...]
    """A law comes after those that it uses."""
    credit: str


CHECKS = (
    Check(
        "tempered_steel",
        "grades",
        ("HV_tempered",),
        "Raiipa Technologies' tempering table (CC BY 4.0, as reported by third parties)",
    ),
    Check(
        "steel_fatigue",
        "grades",
        ("fatigue_tempered",),
        "NIMS's fatigue tests, by Agrawal et al. 2014 (MIT)",
    ),
    Check(
        "maraging",
        "alloy systems",
        ("YS_maraging", "UTS_maraging"),
        "Citrine's steel_strength (MIT, as reported by third parties), less its unaged steels",
    ),
    Check(
        "aluminium",
        "alloys",
        ("YS_Al", "UTS_Al"),
        "Bhat, Barnard and Birbilis 2023 (CC BY 4.0, as reported by third parties)",
    ),
    Check(
        "copper",
        "papers",
        ("HV_Cu", "UTS_Cu", "YS_Cu", "IACS_Cu"),
        "Gorsse et al. 2023 (CC0, as reported by third parties)",
    ),
    Check(
        "magnesium",
        "alloy systems",
        ("YS_Mg", "UTS_Mg"),
        "Ghorbani, Birbilis et al. (CC BY 4.0, as reported by third parties)",
    ),
    Check("solvus", "alloy systems", ("solvus",), "SuperalloyDigger's table (MIT)"),
    Check(
        "superalloy",
        "alloys",
        ("creep_Ni",),
        "Conduit et al. 2017 (Apache-2.0) and avakanski's creep tables (MIT)",
    ),
    Check("titanium_creep", "alloys", ("creep_Ti",), "avakanski's creep tables (MIT)"),
    Check("soft_magnet", "papers", ("Js",), "Wang et al.'s soft magnets (MIT)"),
    Check(
        "invar",
        "regions of composition",
        ("CTE_Invar",),
        "Rao et al. 2022 (CC BY 4.0, as reported by third parties)",
    ),
    Check("glass", "alloy systems", ("D_max",), "Ward et al. 2018 (MIT)"),
    Check("niti", "alloy systems", ("Ms_NiTi",), "FeatureGradientBO's NiTi table (MIT)"),
    Check(
        "borg",
        "papers",
        ("density_mix", "E_mix"),
        "the melted alloys of Borg et al. 2020 (Apache-2.0)",
    ),
)


def table_of(data: Path, name: str) -> pd.DataFrame:
    """In the layout of scripts/family_tables.py, which has all but two of them."""
    if name == "niti":
        table = pd.read_csv(data / "measured/niti_sma.csv").query("p_anneal_K >= 973")
        alloys = table[elements_of(table)] / 100
        systems = ["-".join(alloys.columns[row > 0]) for row in alloys.to_numpy()]
        return alloys.assign(group=systems, martensite_start=table.y_Ap_C - table.y_hysteresis_K)
    if name == "borg":
        table = pd.read_csv(data / "borg2020_mpea.csv")
        # Sintered samples have pores, and melts lose some of their Zn, Mg and Li.
        table = table[table["PROPERTY: Processing method"] != "POWDER"]
        table = table[~table.FORMULA.str.contains("Zn|Mg|Li")].reset_index(drop=True)
        heat = table.filter(like="Test temperature").iloc[:, 0]
        moduli = table.filter(like="Exp. Young").iloc[:, 0]
        # Compression tests give moduli that are far too low, and so does any test under 50 GPa.
        is_sound = (table["PROPERTY: Type of test"] != "C") & ~((heat - 25).abs() > 15)
        alloys = pd.DataFrame([parse_formula(one, True) for one in table.FORMULA]).fillna(0) / 100
        return alloys.assign(
            group=table["IDENTIFIER: Reference ID"],
            density=table.filter(like="Exp. Density").iloc[:, 0],
            modulus=moduli.where(is_sound & (moduli > 50)),
        ).drop_duplicates()
    table = read_table(data, name)
    if name == "maraging":
        # It states no treatments. Steels so weak, with so much Ti and Al, cannot have been aged.
        return table[(table.yield_strength > 1300) | (table.Ti + table.Al < 0.007)]
    return table


def material_of(rows: pd.DataFrame) -> TreatedAlloys:
    elements = [title for title in rows if title in SYMBOLS]
    settings = {name: rows[name].to_numpy(float) for name in (*SETTINGS, *FLAGS) if name in rows}
    return TreatedAlloys(tuple(elements), rows[elements].to_numpy(), settings)


def rows_for(law: Law, table: pd.DataFrame) -> pd.DataFrame:
    """Those that have its property and are within its range."""
    rows = table[table[law.quantity] > (0 if law.in_logs else -np.inf)]
    return rows[law.covers(material_of(rows))]


def errors_of(law: Law, material: TreatedAlloys, measured: np.ndarray) -> np.ndarray:
    said = law.predict(material).value
    return np.log(measured / said) if law.in_logs else measured - said


def refit(law: Law, table: pd.DataFrame) -> Law:
    """The law with the most probable constants. Large groups and outliers count less."""
    rows = rows_for(law, table)
    if not (law.constants and len(rows)):
        return law
    material, measured = material_of(rows), rows[law.quantity].to_numpy()
    weights = rows.groupby("group").group.transform("size").to_numpy() ** -0.25
    weights = np.where(rows.handbook, HANDBOOK_WEIGHT, weights)
    written = np.array([*law.constants.values()], dtype=float)
    scale = 1.5 * np.median(np.abs(errors_of(law, material, measured)))

    def moved(logs: np.ndarray) -> Law:
        return replace(law, constants=dict(zip(law.constants, written * np.exp(logs), strict=True)))

    def residuals(logs: np.ndarray) -> np.ndarray:
        said = np.nan_to_num(moved(logs).values(material))
        errors = np.log(measured / np.maximum(said, 1e-3)) if law.in_logs else measured - said
        return np.append(weights * np.arcsinh(errors / scale), logs / PRIOR_SPREAD)

    return moved(least_squares(residuals, np.zeros(len(written)), max_nfev=20, ftol=1e-3).x)


def refit_all(check: Check, table: pd.DataFrame, earlier: Mapping[str, Law] = {}) -> dict[str, Law]:
    """The laws of one table, fitted to these rows of it and to the handbook's. They may use
    `earlier` ones."""
    found: dict[str, Law] = {}
    table = with_handbook(table, check.table)
    for name in check.laws:
        found[name] = refit(replace(written_laws()[name], uses={**earlier, **found}), table)
    return found


def held_out(
    check: Check, table: pd.DataFrame, earlier: Mapping[str, Law] = {}
) -> dict[str, pd.DataFrame]:
    """By law, its rows, each with the `error` of a fit that did not see its group."""
    sizes = table.group.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    folds = table.group.map(pd.Series(np.arange(len(sizes)) % FOLDS, sizes.index))
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in check.laws}
    for fold, test in table.groupby(folds):
        for name, law in refit_all(check, table[folds != fold], earlier).items():
            if len(rows := rows_for(law, test)):
                errors = errors_of(law, material_of(rows), rows[law.quantity].to_numpy())
                parts[name].append(rows.assign(error=errors))
    return {name: pd.concat(frames) for name, frames in parts.items()}


def deviation(rows: pd.DataFrame) -> float:
    """That of a Gaussian whose 90% interval covers 90% of the rows, and 90% of the groups."""
    evenly = (np.ones(len(rows)), 1 / rows.groupby("group").group.transform("size").to_numpy())
    ends = (np.quantile(rows.error.abs(), 0.9, weights=w, method="inverted_cdf") for w in evenly)
    return float(max(ends) / norm.ppf(0.95))


def main(data: Path) -> None:
    lines, done = ["# Written by scripts/fit_laws.py: do not edit."], dict[str, Law]()
    for check in CHECKS:
        table = table_of(data, check.table)
        scored = held_out(check, table, done)
        done |= refit_all(check, table, done)
        for name, rows in scored.items():
            law, groups = done[name], f"{rows.group.nunique()} {check.groups}"
            how = f"Refitted, with whole {check.groups} held out," if law.constants else "Measured"
            checked = f"{how} on {len(rows):,} results of {groups}, from {check.credit}."
            lines += ["", f"[{name}]", f"error = {deviation(rows):.3g}"]
            lines += [f"checked = {json.dumps(checked, ensure_ascii=False)}"]
            lines += [f"constants.{key} = {float(f'{x:.4g}')}" for key, x in law.constants.items()]
            print(f"{name}: error {deviation(rows):.3g} on {len(rows)} rows", flush=True)
    TARGET.write_text("\n".join(lines) + "\n", encoding="utf-8")
    # Models that are built next, in this process, start from the new constants.
    laws.cache_clear()
    tables.cache_clear()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
