"""Whether the scores and effects of `insights` are true, on simulated labs with known effects.

One lab has six elements, and the other is a steel in wt% with a tempering. Each has a linear
property, with noise as a share of its spread, and a property that is pure noise.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from commands import header, measure, row

from alloyloop import Campaign
from alloyloop.flows.parallel import in_parallel

HEA = ("Al", "Co", "Cr", "Fe", "Mn", "Ni")
STEEL = {"C": 0.5, "Mn": 2.0, "Cr": 12.0, "Mo": 2.0, "B": 0.005}
"""The most of each solute, in wt%."""
SPACES = {
    "six elements": f"elements = {list(HEA)}",
    "steel, wt%": f'elements = {["Fe", *STEEL]}\nunit = "wt%"\nbalance = "Fe"\n'
    + "".join(f"bounds.{name} = [0, {most}]\n" for name, most in STEEL.items())
    + '[[process]]\nname = "tempering"\nrange = [200, 700]',
}


def campaign(folder: Path, space: str, names: list[str], tail: str = "") -> Campaign:
    goals = "".join(f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\n' for name in names)
    folder.mkdir(exist_ok=True)
    (folder / "campaign.toml").write_text(f'name = "lab"\n[space]\n{space}\n{goals}{tail}')
    return Campaign.open(folder)


def lab(space: str, count: int, rng: np.random.Generator) -> tuple[dict, np.ndarray, dict]:
    """Columns of inputs, a linear property with a deviation of 1, and its true effects."""
    if space == "six elements":
        amounts, slopes = 100 * rng.dirichlet(np.full(6, 2), count), rng.normal(size=6)
        values = amounts @ slopes
        true = slopes - ((values[:, None] - amounts * slopes) / (100 - amounts)).mean(axis=0)
        names = HEA
    else:
        names, spans = (*STEEL, "tempering"), np.array([*STEEL.values(), 500])
        amounts = spans * rng.random((count, 6)) + [0, 0, 0, 0, 0, 200]
        values = amounts @ (true := rng.normal(size=6) / spans)
    columns = dict(zip(names, amounts.T, strict=True))
    return columns, values / values.std(), dict(zip(names, true / values.std(), strict=True))


def learn(job: tuple[str, int, float, int]) -> list[float]:
    space, count, noise, seed = job
    rng = np.random.default_rng(seed)
    columns, values, true = lab(space, count, rng)
    columns |= {"y": 20 + values + rng.normal(0, noise, count), "junk": rng.normal(9, 1, count)}
    with tempfile.TemporaryDirectory() as scratch:
        one = campaign(Path(scratch), SPACES[space], ["y", "junk"])
        one.tell([{name: x[n] for name, x in columns.items()} for n in range(count)])
        y, junk = one.insights()["properties"].values()
    errors = [(e["change"] - true[e["name"]]) * columns[e["name"]].std() for e in y["details"]]
    sizes = [x * columns[name].std() for name, x in true.items()]
    return [
        y["r2"],
        y["coverage"],
        y["beats_the_mean"],
        np.linalg.norm(errors) / np.linalg.norm(sizes) if errors else np.nan,
        np.mean([e["low"] <= true[e["name"]] <= e["high"] for e in y["details"]] or [np.nan]),
        junk["beats_the_mean"],
    ]


def timings() -> None:
    header("3 objectives and a phase", "`report`, s", "`insights`, s", "MiB")
    for count in (50, 200, 1500, 15_000):
        rng = np.random.default_rng(0)
        columns = lab("six elements", count, rng)[0]
        amounts = np.array(list(columns.values())).T
        for n in range(3):
            smooth = amounts @ rng.normal(size=6) / 10 + np.sin(amounts[:, n] / 10)
            columns[f"p{n}"] = smooth + rng.normal(0, 0.5, count)
        columns["phase"] = np.where(columns["Al"] + columns["Cr"] < 40, "FCC", "BCC")
        with tempfile.TemporaryDirectory() as scratch:
            tail = '[feasibility]\nphases = ["FCC"]'
            one = campaign(Path(scratch), SPACES["six elements"], ["p0", "p1", "p2"], tail)
            one.tell([{name: x[n] for name, x in columns.items()} for n in range(count)])
            (seconds, memory), (plain, _) = measure("report", scratch), measure("insights", scratch)
        row(f"{count:,} samples", seconds, plain, memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=25)
    seeds = range(parser.parse_args().seeds)
    titles = "R²", "values covered", "effects shown", "their error", "effects covered"
    header("Lab", "Samples", "Noise", *titles, "noise taken for a model")
    for space in SPACES if seeds else ():
        for count, noise in ((12, 0.3), (30, 0.3), (30, 1.0), (100, 0.5)):
            runs = [run for _, run in in_parallel(learn, [(space, count, noise, n) for n in seeds])]
            r2, *shares = np.nanmean(np.array(runs, float), axis=0)
            row(space, count, noise, f"{r2:.2f}", *(f"{share:.0%}" for share in shares))
    timings()


if __name__ == "__main__":
    main()
