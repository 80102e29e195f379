"""Figures 4 to 10 of Hastings et al. 2025 (doi:10.1039/d5dd00361j), on the paper's data.

The plots go to `benchmarks/output`. Outputs are scaled to [0, 1]. The paper says:

- Figure 4: 7 of 23 Pareto alloys are in rare subsystems.
- Figure 5: on the FCC pool, COMP is like RAND, and COMP+X is nearer to IDEAL.
- Figure 6: on the BCC pool, the bounding box of COMP+X nears that of IDEAL.
- Figure 7: COMP+X spreads the measured alloys most. Our subsystems are those of the targets.
- Figure 8: without V, a class of entropy widens the box.
- 96% of COMP+X seeds beat COMP's mean hypervolume, and 60% beat its 90th percentile. The second
  does not reproduce: COMP has a long tail of lucky seeds, and COMP+X has none.
- Figures 9 and 10: COMP+X keeps its lead under BIRDSHOT, in 50 campaigns of each kind. Each takes
  about a CPU minute, so the recorded run has too few of them to confirm or refute that.
"""

import argparse
import time

import numpy as np
from campaigns import OUTPUT, table_campaign
from commands import header, row
from pools import BCC, CONDUCTIVITY, DENSITY, ELEMENTS, FCC, FREEZING_RANGE, HEAT_CAPACITY, computed

from alloyloop.adapters.figures.page import write_figures
from alloyloop.adapters.figures.style import BLUE, GREY, RED, Figure, bars, points
from alloyloop.domain.numerics.pareto import on_front
from alloyloop.domain.optimizer.seeding.medoid_seeds import subsystem_ranks
from alloyloop.domain.views.normalised_hypervolume import dominance

METRICS = ("bounding_box", "centroid_distance", "hull", "cluster_hull", "hypervolume")
PAPER = ["random", "composition", "subsystem"]


def figure_4() -> None:
    benchmark = computed()["fcc2"]
    ranks, front = subsystem_ranks(benchmark.fractions).astype(int), on_front(benchmark.values)
    sizes, six = np.bincount(ranks)[1:], ranks == 1
    rare = sizes[ranks[front] - 1] < len(ranks) / 100
    print(
        f"Figure 4: {len(sizes)} subsystems; {front.sum()} Pareto alloys, {six[front].sum()} in "
        f"the most populous and {rare.sum()} in subsystems that hold under 1% of the pool each."
    )
    groups = [("others", ~six, GREY), ("all six elements", six, BLUE), ("Pareto", front, RED)]
    outputs = [
        points(name, *benchmark.values[rows].T, color=colour, size=5)
        for name, rows, colour in groups
    ]
    names = [f"#{n + 1}" for n in range(len(sizes))]
    counts = [
        bars("alloys", names, sizes),
        bars("Pareto", names, np.bincount(ranks[front], minlength=len(sizes) + 1)[1:], 1),
    ]
    layout = {"barmode": "overlay", "xaxis": {"type": "log"}}
    figures = [
        Figure("Outputs", outputs, DENSITY, HEAT_CAPACITY),
        Figure("Subsystems", counts, layout=layout),
    ]
    write_figures(OUTPUT / "figure-4.html", "Figure 4", figures)


def seeds(title: str, campaign, repeats: int, strategies: list[str]) -> dict:
    start = time.perf_counter()
    found = campaign.compare_seeds(repeats=repeats, strategies=strategies)["strategies"]
    header(f"{title} ({time.perf_counter() - start:.0f} s)", *METRICS)
    for name, metrics in found.items():
        row(name, *(metrics[metric]["mean"] for metric in METRICS))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--campaigns", type=int, default=50, help="each takes about a CPU minute")
    options = parser.parse_args()

    def campaign(name, file, elements, outputs, size, **rest):
        return table_campaign(
            name, file, elements, dict.fromkeys(outputs, "maximize"), size, **rest
        )

    figure_4()
    fcc = campaign("figure-5", FCC, ELEMENTS[FCC], [DENSITY, HEAT_CAPACITY], 20)
    found = seeds("Figure 5", fcc, options.seeds, [*PAPER, "ideal", "entropy", "auto"])
    ours, plain = (
        np.array(found["subsystem"]["hypervolume"]["values"]),
        found["composition"]["hypervolume"],
    )
    for mark in ("mean", "p90"):
        print(f"COMP+X seeds above COMP's {mark}: {np.mean(ours > plain[mark]):.0%}")
    bcc = campaign("figure-6", BCC, ELEMENTS[BCC], ["Sconf", CONDUCTIVITY], 20)
    seeds("Figure 6", bcc, options.seeds, [*PAPER, "ideal"])
    specific = [f"Specific {name} (GPa / (g/cm3))" for name in ("Hardness", "Modulus")]
    mapping = '[columns]\nelements = "Targ_{element}"\nid = "Alloy"'
    measured = campaign("figure-7", "bcc_measured_48.csv", ELEMENTS[BCC], specific, 8, tail=mapping)
    seeds("Figure 7", measured, options.seeds, PAPER)
    rules = "min_elements = 5\nbounds = { V = [0, 0] }"
    no_vanadium = campaign(
        "figure-8", FCC, ELEMENTS[FCC], [FREEZING_RANGE, DENSITY], 20, space=rules
    )
    seeds("Figure 8", no_vanadium, options.seeds, ["random", "composition", "entropy"])

    result = fcc.backtest(
        repeats=options.campaigns, strategies=PAPER[1:], policies=["birdshot"], batches=10
    )
    plain, ours = np.split(np.array([run["hypervolume"] for run in result["runs"]]), 2)
    header(f"Figures 9 and 10, {options.campaigns} campaigns each; batch", *range(1, 11))
    row("COMP", *plain.mean(axis=0).round(2))
    row("COMP+X", *ours.mean(axis=0).round(2))
    row("COMP+X ahead in", *(f"{share:.0%}" for share in dominance(ours, plain).mean(axis=0)))


if __name__ == "__main__":
    main()
