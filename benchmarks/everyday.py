"""Everyday commands on the full six-element lattice, classifier included."""

import tempfile
from pathlib import Path
from statistics import median

from commands import header, measure, row


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "lattice"
        goals = ["--maximize", "hardness", "--minimize", "density", "--phases", "FCC"]
        measure("init", folder, "--elements", "Al,V,Cr,Fe,Co,Ni", *goals, "--lab", "simulated")
        steps = [measure("step", folder) for _ in range(6)]
        header("Command", "Seconds", "MiB")
        row("`step`, seed batch", *steps[0])
        row("`step`, slowest of batches 2 to 6", *map(max, zip(*steps[1:], strict=True)))
        for words in (["status", folder], ["--help"]):
            runs = [measure(*words) for _ in range(5)]
            row(f"`{words[0]}`, median of 5", *map(median, zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
