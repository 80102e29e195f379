"""Runs benchmarks, and keeps each one's commands and output in benchmarks/results/NAME.md."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
RUNS: dict[str, dict[str, list[str]]] = {
    "The search": {
        "families": [""],
        "race": [""],
        "generality": [""],
        "emulated": ["--seeds 4"],
        "superalloy": [""],
        "head_start": ["--seeds 10"],
        "limits": [""],
        "goals": [""],
        "ablation": [""],
    },
    "The lab's work": {
        "melts": [
            "--set held-out --arms 2x16 8x8 2x2 botorch-8x8 random-2x16 --workers 2",
            "--set curves --arms 2x16 8x8 botorch-8x8 random-2x16 --workers 2",
        ],
        "charges": [""],
        "qualify": ["--set held-out --workers 2"],
        "funnel": ["--seeds 10"],
        "overlap": ["--seeds 16"],
    },
    "The models": {
        "bounds": [""],
        "creep": [""],
        "outlook": ["--cases 40"],
        "insights": ["--seeds 30"],
        "laws": [""],
        "common_grades": [""],
        "high_entropy": [""],
        "phase_model": [""],
        "phase_loop": [""],
        "initialization_paper": ["--seeds 300 --campaigns 2"],
    },
    "Files": {"drafts": [""], "curves": [""], "xrd": ["100 1"]},
    "Speed and endurance": {
        "everyday": [""],
        "scale": [""],
        "melt_speed": [""],
        "inbox": [""],
        "raw_files": [""],
        "verify": [""],
        "calphad": [""],
        "birdshot": [""],
        "kmedoids": ["../extra/bin/python"],
        "soak": ["--ticks 300"],
    },
}
"""The arguments of each run of each script, under the headings of the reference page."""
SCRIPTS = {name: runs for group in RUNS.values() for name, runs in group.items()}


def record(name: str) -> None:
    """Runs one script. Its file of results is replaced only if every run succeeds."""
    parts = []
    for arguments in SCRIPTS[name]:
        words = [f"benchmarks/{name}.py", *arguments.split()]
        output = subprocess.check_output([sys.executable, *words], cwd=FOLDER.parent, text=True)
        parts.append(f"`python {' '.join(words)}`\n\n{output.strip()}\n")
    (FOLDER / "results" / f"{name}.md").write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    # Several threads change a fit's last digits, and make small fits slow on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default all")
    for name in parser.parse_args().names or SCRIPTS:
        record(name)
