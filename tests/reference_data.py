"""The published tables that some tests read. benchmarks/README.md lists their sources."""

import os
from pathlib import Path

DATA = Path(os.environ.get("ALLOYLOOP_DATA", Path(__file__).parents[2] / "shared" / "data"))
FCC = "fcc_calphad_2000.csv"
BCC = "bcc_calphad_1000.csv"
ELEMENTS = {
    FCC: ("Al", "V", "Cr", "Fe", "Co", "Ni"),
    BCC: ("Ti", "V", "Nb", "Mo", "Hf", "Ta", "W"),
}
DENSITY = "PROP RT Density (g/cm3)"
HEAT_CAPACITY = "PROP RT Heat Cap (J/(mol K))"
CONDUCTIVITY = "PROP RT Therm Cond (W/(mK))"


_BY_WEIGHT = {"unit": "wt%"}
_STEEL = {"unit": "wt%", "balance": "Fe"}
FAMILIES = {
    "al_tensile.csv": {"maximize": "Yield Strength", "unit": "mass fraction"},
    "cu_aged.csv": {"maximize": "Hardness", **_BY_WEIGHT},
    "curie_points.csv": {"maximize": "Ctemp"},
    "glass_forming.csv": {"maximize": "D_max"},
    "invar.xlsx": {"minimize": "TEC", "unit": "mass fraction"},
    "mg_tensile.csv": {"maximize": "YS", **_BY_WEIGHT},
    "nb_hot_strength.csv": {"maximize": "UTS"},
    "ni_single_crystal_creep.csv": {"maximize": "creep_rupture_life", **_BY_WEIGHT},
    "soft_magnets.csv": {"minimize": "Coercivity", "unit": "at%"},
    "steel_maraging.csv": {"maximize": "yield strength", **_STEEL},
    "steel_oxidation.csv": {"minimize": "weightgain", **_STEEL},
    "steel_subsize_tensile.xlsx": {"maximize": "Yield Strength"},
    "steel_tempering.csv": {"maximize": "Final hardness (HRC) - post tempering", "balance": "Fe"},
    "steel_tensile.csv": {"maximize": "Yield_value", **_STEEL},
    "ti_creep.csv": {"maximize": "creep_rupture_life", **_BY_WEIGHT},
    "ti_elongation.csv": {"maximize": "EL", **_BY_WEIGHT},
    "ti_hardness.csv": {"maximize": "VH", **_BY_WEIGHT},
    "ti_uts.csv": {"maximize": "UTS", **_BY_WEIGHT},
    "ti_yield.csv": {"maximize": "YTS", **_BY_WEIGHT},
}
"""The tables in `families/`, each with the options of `init --from` that a user would give."""
