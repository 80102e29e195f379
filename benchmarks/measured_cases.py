"""Many problems from the measured pools: other columns and directions, on random parts of them."""

from itertools import combinations, product

import numpy as np
from pools import MEASURED, Benchmark, on_measured, records

ASIDE = ("ti_modulus", "niti_sma", "superalloy_solvus")
"""No default was chosen on these pools."""
TUNED = tuple(pool for pool in MEASURED if pool not in ASIDE)


def measured_cases(pool: str, count: int, first: int = 0) -> list[Benchmark]:
    """Each has one or two of the pool's properties, either way, on half to all of its rows."""
    names = [title for title in records(f"measured/{pool}.csv")[0] if title.startswith("y_")]
    choices = [
        dict(zip(chosen, signs, strict=True))
        for size in (1, 2)
        for chosen in combinations(names, size)
        for signs in product((1, -1), repeat=size)
    ]
    found = []
    for number in range(first, first + count):
        rng = np.random.default_rng(number)
        whole = on_measured(pool, choices[number % len(choices)], f"{pool}-{number}")
        rows = np.flatnonzero(rng.random(len(whole.values)) < rng.uniform(0.5, 1))
        found.append(whole.part(rows))
    return found
