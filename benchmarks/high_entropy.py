"""The high-entropy models with whole systems held out, and on two campaigns that they never saw.

The rank correlation of yield strength on HTMDEC's 37 cold-rolled alloys is optimistic, because the
model's design is the best of five that were scored on them. No model of elongation ships, because
the one that was fitted ranked HTMDEC's alloys backwards.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from commands import header, row
from pools import DATA
from scipy.stats import spearmanr

from alloyloop.domain.knowledge.fitted import shipped_arrays
from alloyloop.domain.knowledge.high_entropy import HighEntropyFit
from alloyloop.domain.knowledge.high_entropy_physics import ELEMENTS, known_fractions

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from fit_high_entropy_models import KINDS, choose, held_out, log_error, training_rows
from high_entropy_tables import read_rows

HTMDEC = {
    "yield_strength": "Yield Strength (MPa)",
    "hardness": "Hardness, HV",
    "modulus": "Modulus (GPa) SRJT",
}
BCC = {"hardness": "Hardness (Vickers)", "modulus": "Modulus (GPa)"}


def shipped_model(kind: str) -> HighEntropyFit:
    return HighEntropyFit.of(shipped_arrays(f"high_entropy_{kind}"))


def numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.astype(str).str.strip(), errors="coerce")


def fractions(table: pd.DataFrame, prefix: str = "") -> np.ndarray:
    elements = [name for name in ELEMENTS if prefix + name in table]
    amounts = table[[prefix + name for name in elements]].apply(numbers).fillna(0).to_numpy()
    return known_fractions(amounts / amounts.sum(axis=1, keepdims=True), elements)


def unseen_systems(published: pd.DataFrame) -> None:
    header("model", "table", "rows", "systems", "Spearman", "log error", "that of a constant")
    for kind in KINDS:
        rows = training_rows(published, kind)
        scored = held_out(rows, kind, choose(rows, kind))
        parts = [*scored.groupby("source")] if scored.source.nunique() > 1 else []
        for name, part in [("all", scored), *parts]:
            rank = spearmanr(part.target - part.error, part.target)[0]
            errors = log_error(part), log_error(part.assign(error=part.target))
            row(kind, name, len(part), part.system.nunique(), rank, *errors)


def unseen(name: str, table: pd.DataFrame, titles: dict[str, str], prefix: str = "") -> None:
    for kind, title in titles.items():
        tested = table[numbers(table[title]) > 0]
        model, alloys = shipped_model(kind), fractions(tested, prefix)
        said, found = model.predict(alloys), numbers(tested[title])
        errors, rank = np.log(found / said), spearmanr(said, found)[0]
        known = model.knows(alloys).mean()
        row(name, kind, len(tested), known, rank, np.exp(errors.mean()), errors.std())


def main() -> None:
    published = read_rows(DATA)
    unseen_systems(published)
    htmdec = pd.read_excel(DATA / "htmdec_campaign.xlsx", engine="calamine")
    htmdec = htmdec.dropna(subset="Alloy Name")
    bcc = pd.read_csv(DATA / "bcc_measured_48.csv").dropna(subset="Alloy")
    header("campaign", "model", "samples", "known", "Spearman", "measured / said", "log error")
    unseen("HTMDEC", htmdec, HTMDEC)
    unseen("HTMDEC, cold-rolled", htmdec[htmdec.Processing == "Cold Rolled"], HTMDEC)
    unseen("BCC, as aimed at", bcc, BCC, "Targ_")
    unseen("BCC, as melted", bcc[numbers(bcc.Meas_Nb).notna()], BCC, "Meas_")

    header("table", "HTMDEC samples within 1 at% of one of its alloys")
    for name, part in published.groupby("source"):
        gaps = np.abs(fractions(htmdec)[:, None] - part[[*ELEMENTS]].to_numpy()).max(axis=2)
        row(name, int((gaps.min(axis=1) <= 0.01).sum()))

    header("model", "CPU s for 100,000 alloys")
    alloys = np.random.default_rng(0).dirichlet(np.full(len(ELEMENTS), 0.3), 100_000)
    for kind in KINDS:
        started = time.process_time()
        shipped_model(kind).predict(alloys)
        row(kind, time.process_time() - started)


if __name__ == "__main__":
    main()
