"""CPU seconds of a `step` that takes in 1,000 simulated instrument files, and of an idle one after.

Each of 250 samples has a tensile curve, a hardness map, an EDS analysis and a micrograph.
"""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
from commands import header, measure_cpu, row
from PIL import Image

from alloyloop import Campaign

SAMPLES = 250
SPEC = """name = "raw"
[space]
elements = ["Cu", "Ni", "Sn"]
unit = "wt%"
balance = "Cu"
[[objectives]]
name = "yield_strength"
goal = "maximize"
unit = "MPa"
[[properties]]
name = "hardness"
unit = "HV"
"""


def curve(rng: np.random.Generator) -> bytes:
    """3,000 points, with no results in the header."""
    proof, strain = rng.uniform(300, 700), np.linspace(0, 1, 3000) ** 2 * 20
    stress = np.minimum(1300 * strain, proof * (1 + 0.3 * np.sin(strain / 9)))
    stress[-3:] = 0
    points = np.column_stack([np.arange(3000) / 10, stress / 50, strain])
    lines = (
        f"{t:.1f};{force:.4f};{e:.5f}" for t, force, e in points + rng.normal(0, 1e-4, (3000, 3))
    )
    return "\n".join(["Cross-section;20;mm2", "", "Time;Force;Strain", "s;kN;%", *lines]).encode()


def files_of(nickel: float, rng: np.random.Generator) -> dict[str, bytes]:
    indents = (f"{n},HV 1,{rng.normal(200, 6):.0f}" for n in range(1, 26))
    points = (f"{n},{95 - x:.2f},{x:.2f},5" for n, x in enumerate(rng.normal(nickel, 0.1, 8), 1))
    Image.fromarray(rng.integers(256, size=(400, 500), dtype=np.uint8)).save(
        png := io.BytesIO(), "PNG"
    )
    return {
        "tensile.csv": curve(rng),
        "hardness.csv": "\n".join(["Point,Method,Hardness", *indents]).encode(),
        "eds.csv": "\n".join(["Spectrum,Cu (wt%),Ni (wt%),Sn (wt%)", *points]).encode(),
        "500x.png": png.getvalue(),
    }


def idle(folder: Path) -> float:
    time.sleep(2.5)  # A file's time says nothing of its content until then.
    return min(float(measure_cpu("step", folder)[0]) for _ in range(6))


def main() -> None:
    rng, nickel = np.random.default_rng(0), np.linspace(5, 30, SAMPLES).round(1)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch)).joinpath("campaign.toml").write_text(SPEC)
        campaign = Campaign.open(folder)
        campaign.step()
        campaign.tell(
            [{"id": f"S{n}", "Ni": x, "Sn": 5, "notes": "cast"} for n, x in enumerate(nickel)]
        )
        before = idle(folder)
        for n, amount in enumerate(nickel):
            for name, content in files_of(amount, rng).items():
                (folder / "inbox" / f"S{n} {name}").write_bytes(content)
        seconds, memory = measure_cpu("step", folder)
        table = campaign.table().dropna(subset=["yield_strength", "hardness", "measured_Ni_wt%"])
        with_files = idle(folder)
        (folder / "inbox").rename(folder / "read")
        header(
            "files",
            "samples with all values",
            "CPU s",
            "MiB",
            "idle before",
            "after",
            "after, with an empty inbox",
        )
        row(4 * SAMPLES, len(table), seconds, memory, before, with_files, idle(folder))


if __name__ == "__main__":
    main()
