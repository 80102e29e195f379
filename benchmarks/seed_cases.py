"""Many choices and directions of objective among the two pools' columns."""

from itertools import combinations, product

import numpy as np
from pools import (
    BCC,
    CONDUCTIVITY,
    DENSITY,
    FCC,
    FREEZING_RANGE,
    HEAT_CAPACITY,
    STRENGTH,
    Benchmark,
    on_pool,
)

SHARED = [DENSITY, HEAT_CAPACITY, CONDUCTIVITY, FREEZING_RANGE, "Sconf"]
PROPERTIES = {
    FCC: [*SHARED, STRENGTH, "C_11_Avg", "Predicted SFE", "PROP 700C VOL EXPCF (1/K)"],
    BCC: [*SHARED, "PROP ST (K)", "PROP RT Elec Resi (ohm m)", "EQ 25C MAX BCC", "Pugh Ratio"],
}


def cases(
    file: str, objectives: int, count: int, batch_size: int, seed: int = 0
) -> list[Benchmark]:
    """`count` of the possible problems with that many objectives, drawn at random."""
    choices = [
        dict(zip(names, signs, strict=True))
        for names in combinations(PROPERTIES[file], objectives)
        for signs in product((1, -1), repeat=objectives)
    ]
    rows = np.random.default_rng(seed).permutation(len(choices))[:count]
    return [on_pool(f"{file[:3]}-{objectives}-{n}", file, choices[n], batch_size) for n in rows]
