"""The problems of `melts.py`: two sets of simulated labs, and two tables of measured curves."""

from functools import cache
from pathlib import Path

import melt_labs_held_out
import melt_labs_tuning
import numpy as np
import pandas as pd
from family_pools import elements_of, read_table
from melt_labs import MeltLab, hollomon_jaffe
from pools import DATA, Benchmark

PEER_CACHE = Path(__file__).with_name("melt_peers.jsonl")
SETS = ("tuning", "held-out", "curves")
_FEWEST_ROWS = 6
"""An alloy with fewer treatments has no curve."""


@cache
def problems_of(group: str) -> dict[str, MeltLab | Benchmark]:
    """The problems of one of SETS, by name."""
    if group == "curves":
        return {pool.name: pool for pool in (_copper(), _steel())}
    labs = melt_labs_tuning.LABS if group == "tuning" else melt_labs_held_out.LABS
    return {lab.name: lab for lab in labs}


def _copper() -> Benchmark:
    variables = ["cold_work", "ageing_temperature", "ageing_time"]
    table = read_table(DATA, "copper")
    return _curves("cu_aged", table, variables, ["hardness", "electrical_conductivity"])


def _steel() -> Benchmark:
    """Hardness alone is highest with no tempering, so the goal is to resist tempering."""
    table = read_table(DATA, "tempered_steel")
    table = table.assign(exposure=hollomon_jaffe(table.tempering_temperature, table.tempering_time))
    variables = ["tempering_temperature", "tempering_time"]
    return _curves("steel_tempering", table, variables, ["hardness", "exposure"])


def _curves(name: str, table: pd.DataFrame, variables: list[str], goals: list[str]) -> Benchmark:
    """The mean result of each alloy and treatment, for the alloys that have a curve."""
    elements = elements_of(table)
    table = table.dropna(subset=[*variables, *goals])
    table = table.round(dict.fromkeys(elements, 5) | dict.fromkeys(variables, 4))
    pool = table.groupby([*elements, *variables], as_index=False)[goals].mean()
    pool = pool[pool.groupby(elements)[goals[0]].transform("size") >= _FEWEST_ROWS]
    fractions = pool[elements].to_numpy()
    fractions = fractions / fractions.sum(axis=1, keepdims=True)
    treatments = {variable: pool[variable].to_numpy() for variable in variables}
    whole = Benchmark(name, tuple(elements), fractions, pool[goals].to_numpy(), 8, 0, treatments)
    return whole.part(np.arange(len(pool)))
