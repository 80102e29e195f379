"""How far the shipped laws are off, and how often their 90% intervals hold.

A refitted law is scored four times, each time on a quarter of the groups that the refit did not
see. The model-labelled rows of common grades take part in each fit, and are never scored. The
shipped errors come from these very rows, so their coverage is no test. Holding out alloy systems
or compositions is easier than holding out papers, since one paper can have alloys in two groups.

An optional argument names a folder with either or both of two public tables, to which no law was
fitted here. Their low-alloy steels are predicted by a campaign that has no result. The tables are
`MsDatabase_2022_complete.csv`, of github.com/EAH-Materials/MartensiteStart_DeepLearning, and
`data_Bs.csv`, of github.com/BerndSchuscha/bainite-start-supplement. The first does not name its
papers, so some of its steels may be among those that the law of Ms was fitted to.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from commands import header, row
from pools import DATA
from scipy.stats import norm, spearmanr

from alloyloop import Campaign
from alloyloop.domain.knowledge.laws import Law, laws

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from fit_laws import CHECKS, elements_of, held_out, table_of

TITLES = ("rows", "Spearman", "mean error", "RMS error", "that of a constant", "within 90%")
LOW_ALLOY = 8
"""The most of all solutes but carbon, in wt%."""
SPEC = """name = "steels"
[space]
elements = ["Fe", "C", "Mn", "Si", "Cr", "Ni", "Mo"]
balance = "Fe"
unit = "wt%"
bounds = { C = [0.1, 0.6], Mn = [0, 1.5], Si = [0, 1], Cr = [0, 1.5], Ni = [0, 2], Mo = [0, 1] }
[[objectives]]
goal = "maximize"
"""


def score(law: Law, rows: pd.DataFrame) -> None:
    """`rows` have an `error`, which is of logarithms if the law's is."""
    measured = np.log(rows[law.quantity]) if law.in_logs else rows[law.quantity]
    errors, rank = rows.error.abs(), spearmanr(measured, measured - rows.error)[0]
    covered = (errors <= norm.ppf(0.95) * law.error).mean()
    spreads = errors.mean(), np.sqrt((errors**2).mean()), measured.std()
    row(law.name, "ln" if law.in_logs else law.unit, len(rows), rank, *spreads, covered)


def family_tables() -> None:
    """The shipped errors come from these very rows, so their coverage is no test."""
    header("Law, with groups held out", "unit", *TITLES)
    for check in CHECKS:
        for name, rows in held_out(check, table_of(DATA, check.table)).items():
            score(laws()[name], rows)


def through_predict(title: str, table: pd.DataFrame, measured: pd.Series) -> None:
    """Scores every low-alloy steel of a table in wt%, within the law's range or not."""
    solutes = table[elements_of(table)]
    is_low = (solutes.sum(axis=1) - solutes.C <= LOW_ALLOY) & (solutes.C > 0)
    solutes, measured = solutes[is_low], measured[is_low].to_numpy()
    formulas = [
        "Fe" + "".join(f"-{x:f}{element}" for element, x in steel.items() if x)
        for steel in solutes.to_dict("records")
    ]
    others = [element for element in solutes if f'"{element}"' not in SPEC]
    text = SPEC.replace('"Mo"', ", ".join(f'"{one}"' for one in ("Mo", *others)))
    text = text.replace(" }", "".join(f", {one} = [0, 0.02]" for one in others) + " }")
    with TemporaryDirectory() as folder:
        Path(folder, "campaign.toml").write_text(f'{text}name = "{title}"', encoding="utf-8")
        answers = Campaign.open(folder).predict(formulas)
    said = pd.DataFrame([answer["predictions"][title] for answer in answers])
    errors, covered = measured - said.value, (said.low <= measured) & (measured <= said.high)
    outside = int(said.extrapolated.count()) if "extrapolated" in said else 0
    row(title, len(said), outside, errors.abs().mean(), (errors**2).mean() ** 0.5, covered.mean())


def transformations(folder: Path) -> None:
    header("Before any result", "steels", "extrapolated", "mean error", "RMS error", "within 90%")
    if (path := folder / "MsDatabase_2022_complete.csv").exists():
        table = pd.read_csv(path, sep=";")
        through_predict("Ms (K)", table, table.Ms)
    if (path := folder / "data_Bs.csv").exists():
        table = pd.read_csv(path).rename(columns=lambda title: title.split()[0])
        through_predict("Bs (°C)", table, table.Bs)


if __name__ == "__main__":
    if sys.argv[1:]:
        transformations(Path(sys.argv[1]))
    family_tables()
