"""Results derived from tensile curves, against the machine's own and against a simulated truth.

The first table hides the machine's results in three real curves of copper alloys. The extensometer
was removed in each test, so no elongation is given. No real steel curve has been scored.

Each row of the second table has 100 simulated steels: smooth, cold worked, and two kinds with a
yield drop and a Lüders plateau. The noise is 0.5% of the yield strength and 0.003% of strain. The
crosshead gives no Rp0.2 where its offset line meets a sudden yield drop.
"""

import re
import sys
import time
from pathlib import Path

import numpy as np
from commands import header, row
from pools import DATA

from alloyloop.adapters.instruments import RawFile, read_raw
from alloyloop.adapters.spec_file import parse_spec

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_curves import AREA, FLAWS, GAUGE, STEELS, simulate

SYMBOLS = ("Rp0.2", "Rm", "E", "A")
SEEDS = range(100, 125)
SPEC = parse_spec(
    'name = "curves"\n[space]\nelements = ["Fe", "Ni", "Cr"]\n'
    + "".join(f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\n' for name in SYMBOLS)
    + f"[tensile]\ncross_section = {AREA}\ngauge_length = {GAUGE}\n"
)


def results(content: bytes) -> dict[str, float]:
    table = read_raw(RawFile("test.txt", content, SPEC)).table
    cells = zip(table.header, table.rows[0][1], strict=True) if table else ()
    return {title.split()[0]: cell for title, cell in cells}


def real() -> None:
    header("File", *(f"{symbol}: machine, derived" for symbol in SYMBOLS), "CPU ms")
    for path in sorted(DATA.glob("instruments/tensile_*.lis")):
        content = path.read_bytes()
        own, start = results(content), time.process_time()
        derived = results(re.sub(rb"(?m)^(Steigung|Dehngrenze|Zugfest|Bruch).*\n", b"", content))
        spent = 1e3 * (time.process_time() - start)
        row(path.name, *(f"{own[s]:g}, {derived.get(s, 'blank')}" for s in SYMBOLS), round(spent))


def simulated() -> None:
    header("Flaw", *(f"{symbol}: given, worst error" for symbol in SYMBOLS))
    for flaw in (*FLAWS, "crosshead only"):
        errors: dict[str, list[float]] = {symbol: [] for symbol in SYMBOLS}
        for steel, seed in ((steel, seed) for steel in STEELS for seed in SEEDS):
            test = simulate(steel, flaw if flaw in FLAWS else "slack", seed)
            text = test.text() if flaw in FLAWS else test.text("", ("Travel (mm)", "Force (kN)"))
            for symbol, value in results(text.encode()).items():
                errors[symbol].append(abs(value / test.truth[symbol] - 1))
        row(flaw, *(f"{len(e)}, {np.max(e):.1%}" if e else "0" for e in errors.values()))


if __name__ == "__main__":
    real()
    simulated()
