"""Charges from random, simulated yards against an independent calculation, and a step's time.

Each base metal has 20 yards, with 100 random alloys each. A yard has 10 elements, 12 feedstocks,
6 pure metals, tramp elements, melt losses, maximum shares and a least recycled share. The reference
is one plain programme for each alloy, solved by SciPy's HiGHS. It shares no code with the product.
The mass balance melts the sheet's grams on paper. An alloy is disputed if its charge misses by less
than the 0.00005 wt% that alloyloop allows for rounding.

The steps are the first four of two campaigns for each base, with `cost` as an objective and a
constraint on `recycled_share`. They are timed within one process, so without its imports.
"""

import argparse
import csv
import io
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

from alloyloop import Campaign
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.alloys.composition import from_weights
from alloyloop.domain.numerics.programme import programme
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.space.rules import Rules, violation
from alloyloop.domain.views.sheet import batch_sheet

# By base metal: the highest wt% of each solute, and the tramp elements.
FAMILIES = {
    "Al": (
        {
            "Mg": 1.4,
            "Si": 1.4,
            "Cu": 0.8,
            "Mn": 0.7,
            "Cr": 0.3,
            "Fe": 0.7,
            "Zn": 0.4,
            "Ti": 0.15,
            "Zr": 0.2,
        },
        ("Pb", "Ni"),
    ),
    "Fe": (
        {
            "C": 0.6,
            "Mn": 1.8,
            "Si": 0.8,
            "Cr": 3,
            "Ni": 3,
            "Mo": 0.8,
            "V": 0.2,
            "Cu": 0.5,
            "Nb": 0.1,
        },
        ("Sn", "P"),
    ),
    "Ni": (
        {"Cr": 20, "Co": 15, "Mo": 6, "W": 6, "Al": 6, "Ti": 4, "Ta": 6, "Re": 3, "B": 0.03},
        ("Fe", "Si"),
    ),
}
INGOT, LEAST_SCRAP = 1e5, 0.2


@dataclass
class RandomYard:
    """Ten elements and twelve feedstocks: five scraps, two primary metals, five master alloys."""

    base: str
    highest: dict[str, float]
    bins: dict[str, dict]
    pure: dict[str, dict]
    excess: dict[str, float]
    max_tramp: dict[str, float]

    @classmethod
    def drawn(cls, base: str, rng: np.random.Generator) -> "RandomYard":
        highest, tramps = FAMILIES[base]
        solutes, bins = [*highest], {}

        def add(name: str, held: dict[str, float], price: float, **more: float) -> None:
            held = {n: round(float(x), 3) for n, x in held.items() if x >= 0.001}
            held = {base: 100 - sum(held.values())} | held
            bins[name] = {"held": held, "price": price, "co2": rng.uniform(0.3, 12), **more}

        for n in range(5):
            held = {e: x * rng.random() * (rng.random() < 0.8) for e, x in highest.items()}
            held |= {e: rng.uniform(0, 0.1) for e in tramps}
            share = float(rng.choice([0.2, 0.5, 1]))
            add(f"scrap{n}", held, rng.uniform(0.5, 2), max_share=share, loss=rng.uniform(0, 6))
        for n in range(2):
            held = {str(e): highest[e] * rng.uniform(0, 0.2) for e in rng.choice(solutes, 2)}
            add(f"primary{n}", held | {tramps[0]: 0.005}, rng.uniform(2, 3))
        mastered = rng.permutation(solutes).tolist()
        for name in mastered[:5]:
            add(f"master{name}", {name: min(60, 30 * highest[name])}, rng.uniform(3, 9))
        pure = {
            name: {"held": {name: 100}, "price": rng.uniform(2, 40), "co2": rng.uniform(2, 30)}
            for name in mastered[3:]
        }
        excess = {name: round(rng.uniform(1, 10), 1) for name in mastered[::3]}
        return cls(base, highest, bins, pure, excess, {tramps[0]: 0.04, mastered[0]: 0.01})

    def spec_text(self) -> str:
        def table(values: dict) -> str:
            return "{ " + ", ".join(f"{name} = {x}" for name, x in values.items()) + " }"

        lines = [
            'name = "yard"\nbatch_size = 8\n[space]\nunit = "wt%"',
            f'elements = {[self.base, *self.highest]}\nbalance = "{self.base}"',
            f"bounds = {table({name: [0, x] for name, x in self.highest.items()})}",
            f"prices = {table({name: one['price'] for name, one in self.pure.items()})}",
            f"co2 = {table({name: one['co2'] for name, one in self.pure.items()})}",
            f'constraints = ["recycled_share >= {LEAST_SCRAP}"]',
            '[[objectives]]\nname = "cost"\ngoal = "minimize"\ncomputed = "cost"',
            '[[objectives]]\nname = "merit"\ngoal = "maximize"',
            f"[sheet]\ningot_grams = {INGOT}\npure = {[*self.pure]}",
            f"excess = {table(self.excess)}\nmax_tramp = {table(self.max_tramp)}",
        ]
        for name, one in self.bins.items():
            alloy = "-".join([self.base, *(f"{x}{n}" for n, x in [*one["held"].items()][1:])])
            lines.append(f'[sheet.feedstock.{name}]\nalloy = "{alloy}"')
            lines += [f"{key} = {x}" for key, x in one.items() if key != "held"]
        return "\n".join(lines)

    def aim(self, rng: np.random.Generator) -> dict[str, float]:
        aim = {
            n: round(x * rng.random(), 3) * (rng.random() < 0.93) for n, x in self.highest.items()
        }
        return aim | {self.base: 100 - sum(aim.values())}

    def melted(self, element: str) -> np.ndarray:
        """The wt% of the element that the ingot gets from its own weight of each material."""
        stock = (self.bins | self.pure).values()
        brought = [one["held"].get(element, 0) * (1 - one.get("loss", 0) / 100) for one in stock]
        return np.array(brought) / (1 + self.excess.get(element, 0) / 100)

    def rules(self, aim: dict[str, float]) -> tuple[list, list, list, list]:
        """The equalities and the upper limits on the kg of each material in a kg of ingot."""
        stock = [*(self.bins | self.pure).values()]
        exact = [name for name in self.highest if aim[name] or name not in self.max_tramp]
        capped = [name for name in self.max_tramp if name not in exact]
        whole = sum(map(self.melted, (self.base, *self.highest, *FAMILIES[self.base][1])))
        shares = np.eye(len(stock)) - [[one.get("max_share", 1)] for one in stock]
        return (
            [*map(self.melted, exact), whole],
            [*(aim[name] for name in exact), 100],
            [*map(self.melted, capped), *shares],
            [*(self.max_tramp[name] for name in capped), *[0] * len(stock)],
        )

    def reference(self, aim: dict[str, float]) -> dict[str, float] | None:
        """Cost, CO₂ and recycled share of the cheapest charge, or None if there is none.

        It is empty if every charge has too little scrap.
        """
        stock, (a_eq, b_eq, a_ub, b_ub) = self.bins | self.pure, self.rules(aim)
        prices = [one["price"] for one in stock.values()]
        lack = [LEAST_SCRAP - ("scrap" in name) for name in stock]
        found = linprog(prices, [*a_ub, lack], [*b_ub, 0], a_eq, b_eq)
        if not found.success:
            return {} if linprog(prices, a_ub, b_ub, a_eq, b_eq).success else None
        return {
            "cost": found.fun,
            "co2": found.x @ [one["co2"] for one in stock.values()],
            "recycled_share": found.x @ ["scrap" in name for name in stock] / found.x.sum(),
        }


def compare(yard: RandomYard, count: int, rng: np.random.Generator) -> dict[str, float]:
    """How many alloys can be charged, on how many that is disputed, and the largest errors."""
    spec, aims = parse_spec(yard.spec_text()), [yard.aim(rng) for _ in range(count)]
    rules = Rules(spec)
    amounts = np.array([[aim[name] for name in rules.elements] for aim in aims])
    distances = violation(rules.of_charges(amounts), count)
    ours = {name: rules.quantity(name, amounts) for name in ("cost", "co2", "recycled_share")}
    samples = [Sample(f"S{n}", 1, from_weights(aim), {}) for n, aim in enumerate(aims)]
    found = dict.fromkeys(["chargeable", "disputed", "quantities", "balance"], 0.0)
    for n, (aim, sample) in enumerate(zip(aims, batch_sheet(spec, samples)[1], strict=True)):
        expected = yard.reference(aim)
        found["disputed"] += (expected is None) != (distances[n] > 0)
        if not distances[n]:
            found["chargeable"] += 1
            errors = [abs(ours[name][n] - x) / max(x, 1) for name, x in (expected or {}).items()]
            found["quantities"] = max([found["quantities"], *errors])
            kg = np.array([sample[f"{name}_g"] for name in yard.bins | yard.pure]) / INGOT
            a_eq, b_eq, a_ub, b_ub = yard.rules(aim)
            misses = [*np.abs(a_eq @ kg - b_eq), *(a_ub @ kg - b_ub), *-kg]
            found["balance"] = max(found["balance"], *misses)
    return found


def step_seconds(yard: RandomYard, rng: np.random.Generator) -> list[float]:
    """The CPU time of the seed and of three later steps, each without the bases of the last."""
    seconds, slopes = [], {name: rng.normal() / x for name, x in yard.highest.items()}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "inbox").mkdir()
        (folder / "campaign.toml").write_text(yard.spec_text())
        for batch in range(1, 5):
            programme.cache_clear()
            start = time.process_time()
            report = Campaign.open(folder).step()
            seconds.append(time.process_time() - start)
            sheet = (folder / "outbox" / f"batch-{batch:03}.csv").read_text()
            rows, lines = [*csv.DictReader(io.StringIO(sheet))], ["sample_id,merit"]
            assert not report.refused and len(rows) == 8
            for sample in rows:
                aim = {name: float(sample[f"{name}_wt%"]) for name in yard.highest}
                assert yard.reference(aim), "a proposal cannot be charged"
                merit = 20 + sum(slopes[name] * x for name, x in aim.items()) + rng.normal(0, 0.1)
                lines.append(f"{sample['sample_id']},{merit:.3f}")
            (folder / "inbox" / f"{batch}.csv").write_text("\n".join(lines))
    return seconds


def main() -> None:
    from commands import header, row  # The tests load this file without its neighbours.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--yards", type=int, default=20, help="for each base metal")
    parser.add_argument("--timed", type=int, default=2, help="how many of them run a campaign")
    options = parser.parse_args()
    errors = "Largest relative error of cost, CO₂ and recycled share", "Largest miss in wt%"
    header("Base", "Alloys", "Can be charged", "Disputed", *errors, "Slowest step, CPU s")
    for number, base in enumerate(FAMILIES):
        rng = np.random.default_rng(number)
        yards = [RandomYard.drawn(base, rng) for _ in range(options.yards)]
        found = [compare(yard, 100, rng) for yard in yards]
        sums = [sum(one[key] for one in found) for key in ("chargeable", "disputed")]
        worst = [max(one[key] for one in found) for key in ("quantities", "balance")]
        slowest = max((max(step_seconds(yard, rng)) for yard in yards[: options.timed]), default=0)
        counts = (f"{count:.0f}" for count in sums)
        row(base, 100 * len(yards), *counts, *(f"{x:.0e}" for x in worst), f"{slowest:.1f}")


if __name__ == "__main__":
    main()
