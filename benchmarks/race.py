"""alloyloop against BIRDSHOT, random picks, BoTorch and BayBE.

The peers' scores come from benchmarks/peers.jsonl. Given --peers-python, the Python of their
environment, missing ones are computed and one BoTorch campaign is timed beside ours.
"""

import argparse
import json
import subprocess

import numpy as np
import peers
from campaigns import play, play_job, regret
from commands import header, row
from pools import headline
from scipy.stats import sem, t

from alloyloop.flows.parallel import in_parallel


def cell(runs: list[dict]) -> str:
    """Mean regret ± half its 95% interval (runs; CPU seconds a batch)."""
    if not runs:
        return "not run"
    regrets = [regret(run["scores"]) for run in runs]
    spread = f" ± {t.ppf(0.975, len(runs) - 1) * sem(regrets):.3f}" if runs[1:] else ""
    seconds = np.mean([run["seconds"] for run in runs])
    return f"{np.mean(regrets):.3f}{spread} ({len(runs)}; {seconds:.3g} s)"


def played(jobs: list) -> list[dict]:
    return [run for _, run in in_parallel(play_job, jobs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--birdshot-seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=3)
    parser.add_argument("--peers-python")
    options, benchmarks = parser.parse_args(), headline()
    theirs = [options.peers_python, peers.__file__]
    if options.peers_python:
        subprocess.run([*theirs, "--seeds", str(options.peer_seeds)], check=True)
    cached = peers.cached()
    header("Regret ± 95% (runs; CPU a batch)", *(f"`{name}`" for name in benchmarks))
    for title, seeds, settings in [
        ("alloyloop", options.seeds, {}),
        ("alloyloop, no `reference`", options.seeds, {"reference": False}),
        (
            "BIRDSHOT from COMP+X",
            options.birdshot_seeds,
            {"strategy": "subsystem", "policy": "birdshot"},
        ),
        ("random picks", options.seeds, {"strategy": "random", "policy": "random"}),
    ]:
        row(
            title,
            *(cell(played([(p, n, settings) for n in range(seeds)])) for p in benchmarks.values()),
        )
    for peer, title in (("botorch", "BoTorch"), ("baybe", "BayBE")):
        row(
            title,
            *(
                cell([r for r in cached if (r["peer"], r["problem"]) == (peer, n)])
                for n in benchmarks
            ),
        )
    # The peers' seed batches are random draws, so more can be made just as they were.
    starts = [
        [(p, n, {"first_rows": peers.first_rows(p, n)}) for n in range(options.seeds)]
        for p in benchmarks.values()
    ]
    row("alloyloop from the peers' seed batches", *(cell(played(jobs)) for jobs in starts))
    if options.peers_python:
        slow = np.mean(json.loads(subprocess.check_output([*theirs, "--time"]))["seconds"])
        fast = np.mean(play(benchmarks["fcc2"], 0)["seconds"])
        print(f"\nfcc2, CPU s a batch: BoTorch {slow:.1f}, ours {fast:.3f} ({slow / fast:.0f}×)")


if __name__ == "__main__":
    main()
