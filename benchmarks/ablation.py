"""Regret with each rule of the models and the search turned off, on paired seeds.

A rule is turned off in `models/settings.py`, and tried on the groups of problems in which it can
act: the measured pools, other columns and parts of them, computed pools, simulated libraries, and
simulated labs with phases, limits or misplaced decimal points. A positive change means that the
rule helps. A rule that does not help by more than the standard error stays only for a fault that a
test in `tests/domain/optimizer/test_rules.py` shows.
"""

import argparse
from dataclasses import replace
from functools import cache

import emulated
import limits
import numpy as np
from campaigns import play, regret
from commands import header, row
from measured_cases import measured_cases
from phase_labs import FIRST_REPORTED, simulated_lab
from pools import MEASURED, Benchmark, computed, measured
from scipy.stats import sem
from suite import cornered_library, library

from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.flows.parallel import in_parallel

SIZES = {"scored": 70, "measured": 105, "computed": 12, "libraries": 30, "slips": 70}
SIZES |= {"phases": 10, "limits": 40, "grids": 14}
POOLS = ("scored", "measured", "libraries")
RULES: dict[str, tuple[dict, tuple[str, ...]]] = {
    "floors": ({"floors": (1e-300,)}, ("phases", "limits")),
    "trade-offs": ({"trade_offs": 1e9}, ("limits",)),
    "crowding": ({"resolution": 0, "spacing": 0}, (*POOLS, "grids")),
    "corner caution": ({"caution": (0, 0)}, ("grids",)),
    "trees": ({"trees": (0, 1), "trees_for_many": (0, 1)}, POOLS),
    "warps": ({"warps": False}, POOLS),
    "descriptor lines": ({"line_odds": 0}, ("measured", "computed")),
    "rule of mixtures": ({"mixtures_odds": 0}, ("measured", "computed")),
    "winsorizing": ({"winsorized": False}, ("slips",)),
    "offsets": ({"drift": (0, 0)}, ("measured", "slips")),
    "default seed": ({}, POOLS),
}
"""What turns each rule off, and its groups. In place of the default seed, a random one is used."""


@cache
def pool_problem(group: str, number: int) -> Benchmark:
    if group == "libraries":
        return (cornered_library if number % 3 == 0 else library)(100 + number)
    if group == "computed":
        return [*computed().values()][number % 3]
    if group == "scored":
        return [*measured().values()][number % len(MEASURED)]
    pool = [*MEASURED][number % len(MEASURED)]
    (case,) = measured_cases(pool, 1, first=200 + number // len(MEASURED))
    return replace(case, slips=0.04) if group == "slips" else case


def loss(job: tuple[str, int, Settings, str]) -> tuple[float, float]:
    """A campaign's regret, and the share of its picks with the wrong phase or past a limit."""
    group, number, settings, strategy = job
    if group == "phases":
        lab = simulated_lab(FIRST_REPORTED + number)
        lab.problem = replace(lab.problem, settings=settings)
        wasted, reached = lab.outcome()
        return 1 - reached, wasted
    if group == "limits":
        return limits.play((limits.KINDS[number % len(limits.KINDS)], 200 + number), settings)[::-1]
    if group == "grids":
        return emulated.play(([*MEASURED][number % len(MEASURED)], number, "auto"), settings), 0
    return regret(
        play(pool_problem(group, number), number, strategy=strategy, settings=settings)["scores"]
    ), 0


@cache
def losses(group: str, settings: Settings = DEFAULTS, strategy: str = "auto") -> np.ndarray:
    jobs = [(group, number, settings, strategy) for number in range(SIZES[group])]
    found = dict(in_parallel(loss, jobs))
    return np.array([found[number] for number in sorted(found)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", help="by default all")
    header("Without", "Problems", "Change in regret", "By group", "Picks wasted")
    for name in parser.parse_args().rules or RULES:
        changes, groups = RULES[name]
        settings, strategy = replace(DEFAULTS, **changes), "auto" if changes else "random"
        pairs = {
            group: np.array([losses(group), losses(group, settings, strategy)]) for group in groups
        }
        gaps = {group: off[:, 0] - on[:, 0] for group, (on, off) in pairs.items()}
        every = np.concatenate([*gaps.values()])
        on, off = np.concatenate([*pairs.values()], axis=1)[..., 1].mean(axis=1)
        row(
            name,
            len(every),
            f"{every.mean():+.4f} ± {sem(every):.4f}",
            ", ".join(f"{group} {gap.mean():+.3f}" for group, gap in gaps.items()),
            f"{off:.0%} against {on:.0%}" if on else "",
        )


if __name__ == "__main__":
    main()
