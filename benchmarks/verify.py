"""`verify` on the full six-element grid with the phase classifier, on one core and on all.

An optional argument names a folder in which the campaigns are kept for the next run.
"""

import resource
import shutil
import sys
import tempfile
from pathlib import Path

from commands import header, measure, row

from alloyloop import Campaign

BATCHES = (2, 10, 34)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shelf = Path(sys.argv[1] if sys.argv[1:] else scratch)
        if not (shelf / str(BATCHES[-1])).exists():
            build(shelf)
        header("Batches", "Cores", "Seconds", "CPU seconds")
        for batches in BATCHES:
            for cores, options in (("one", ["--workers", 1]), ("all", [])):
                before = cpu_seconds()
                seconds, _ = measure("verify", shelf / str(batches), "--strict", *options)
                row(batches, cores, seconds, cpu_seconds() - before)


def build(shelf: Path) -> None:
    folder = shelf / "growing"
    goals = ["--maximize", "hardness", "--minimize", "density", "--phases", "FCC"]
    measure("init", folder, "--elements", "Al,V,Cr,Fe,Co,Ni", *goals, "--lab", "simulated")
    campaign = Campaign.open(folder)
    for batch in range(1, BATCHES[-1] + 1):
        campaign.step()
        if batch in BATCHES:
            shutil.copytree(folder, shelf / str(batch))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
