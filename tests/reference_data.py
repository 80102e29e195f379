"""The published tables that some tests read. docs/benchmarks.md says where they come from."""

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
