"""The phase model on Borg's and Pei's alloys: speed, evidence, and skill on unseen systems.

Whole chemical systems are held out, in 3 × 5 folds. A textbook alloy counts as right only with the
right lattice. The shipped model also learns from about 1,200 model-labelled alloys
(`scripts/known_alloys.py`), some of them in the textbook alloys' systems. The textbook errors were
in view while the thermodynamics was fixed, so that count flatters the model.

The anchor mixture is by Murakami, Miura, Endo and Minamoto (arXiv:2504.20354), whose own 1,200
alloys are not public. The paper says:

- The negative log evidence is 685.8 for the mixed model, 734.7 for the hierarchical one and 737.7
  for the simple one.
- The best subset of descriptors is δ, VEC, and the mean and variance of Allen's electronegativity.
- Screening at 0.75 leaves about 90% single phase.
- On a random split, single-phase precision is 0.80, recall is 0.57 and F1 is 0.67.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from commands import header, row
from pools import DATA, records
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from alloyloop.adapters.model_file import read_model
from alloyloop.domain.alloys.descriptors import DESCRIPTORS, describe_formulas
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.models.phase import mixture, training
from alloyloop.domain.models.phase.model import PhaseModel
from alloyloop.domain.models.phase.wbic import Wbic
from alloyloop.domain.numerics import scores as scoring
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.space.candidates import Candidates
from alloyloop.flows.studies.phases import ExampleFiles, read_examples

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from build_phase_model import shipped_examples
from known_alloys import MULTI

SPLITS = 3
FOLDS = 5


def yang_zhang(descriptors: np.ndarray) -> np.ndarray:
    """Ω ≥ 1.1 and δ ≤ 6.6%."""
    d = dict(zip(DESCRIPTORS, descriptors.T, strict=True))
    order = d["melting_mean"] * d["mixing_entropy"] >= 1100 * np.abs(d["mixing_enthalpy"])
    return 1.0 * (order & (d["size_mismatch"] <= 6.6))


def systems(alloys: Candidates) -> list[frozenset[str]]:
    return [frozenset(np.array(alloys.elements)[one > 0]) for one in alloys.fractions]


def without_systems(alloys: Candidates) -> training.Examples:
    examples, held = shipped_examples(DATA), set(systems(alloys))
    return examples.take(np.flatnonzero([one not in held for one in systems(examples.alloys)]))


def other_tables(rich: training.Examples) -> None:
    textbook, ultera = records("textbook_phases.csv"), records("ultera_phases.csv")
    known, others = (
        Candidates.of_alloys([parse_formula(one["formula"]) for one in rows])
        for rows in (textbook, ultera)
    )
    phases = np.array([one["phase"] for one in textbook])
    single = np.array([float(one["single_solid_solution"]) for one in ultera])
    header("Other tables", "Textbook alloys right", "wrong at over 85%", "AUC on ULTERA")
    for name, model in (
        ("the shipped model", read_model(None)),
        ("refitted without the textbook's systems", fitted(without_systems(known))),
        ("the paper's model", fitted(rich, correction=False)),
    ):
        chances = model.predict(known)
        lattices = np.array([model.predict(known, [one]) for one in SOLID_SOLUTIONS])
        said = np.where(chances > 0.5, np.take(SOLID_SOLUTIONS, lattices.argmax(axis=0)), MULTI)
        sure = np.maximum(lattices.max(axis=0), 1 - chances) > 0.85
        right = f"{(said == phases).sum()} of {len(phases)}"
        auc = scoring.auc(model.predict(others), single)
        row(name, right, str((sure & (said != phases)).sum()), f"{auc:.3f}")
    forest = RandomForestClassifier(300, random_state=0).fit(rich.alloys.descriptors, rich.outputs)
    auc = scoring.auc(forest.predict_proba(others.descriptors)[:, 1], single)
    row("random forest", "", "", f"{auc:.3f}")


def fitted(examples: training.Examples, correction: bool = True) -> PhaseModel:
    return training.fit_model(examples, training.Recipe(correction=correction))[0]


def held_out(examples: training.Examples, split: int) -> dict[str, np.ndarray]:
    """The shipped recipe also has the binaries and the model-labelled alloys, less those of the
    held systems."""
    folds = scoring.system_folds(examples.alloys.fractions, FOLDS, split)
    said = defaultdict(lambda: np.zeros(len(folds)))
    for fold in range(FOLDS):
        test, known = np.flatnonzero(folds == fold), examples.take(np.flatnonzero(folds != fold))
        alloys = examples.alloys.take(test)
        for name, some, recipe in (
            ("the shipped recipe", without_systems(alloys), training.Recipe()),
            ("phase fit", known, training.Recipe()),
            ("phase fit --no-correction", known, training.Recipe(correction=False)),
        ):
            said[name][test] = training.fit_model(some, recipe)[0].predict(alloys)
        scale = Scaler.of(known.alloys.descriptors)
        forest = RandomForestClassifier(300, random_state=split)
        for name, rival in (
            ("random forest", forest),
            ("logistic regression", LogisticRegression()),
        ):
            rival.fit(scale(known.alloys.descriptors), known.outputs)
            said[name][test] = rival.predict_proba(scale(alloys.descriptors))[:, 1]
    return said | {"Yang-Zhang rule": yang_zhang(examples.alloys.descriptors)}


@reproducibly()
def main() -> None:
    everything = read_examples(
        ExampleFiles([DATA / "borg2020_mpea.csv", DATA / "pei2020_phases.csv"])
    )[0]
    rich = everything.by_part()[3]
    scale = Scaler.of(rich.alloys.descriptors)
    inputs, anchors = scale(rich.alloys.descriptors), scale(describe_formulas(mixture.ANCHORS))
    many = everything.take(np.random.default_rng(0).permutation(len(everything.alloys))[:1200])
    wide, start = Scaler.of(many.alloys.descriptors), time.process_time()
    mixture.fit_subsets(
        wide(many.alloys.descriptors), many.outputs, wide(describe_formulas(mixture.ANCHORS))
    )
    print(f"4,943 subsets on 1,200 alloys: {time.process_time() - start:.1f} CPU s")

    header(f"{len(inputs)} alloys of three or more elements", "-ln evidence", "Likeliest subset")
    for kind in mixture.KINDS:
        fits = mixture.fit_subsets(inputs, rich.outputs, anchors, kind)
        likeliest = ", ".join(DESCRIPTORS[n] for n in fits[0].subset)
        row(kind, f"{training.total_neg_log_evidence(fits):.1f}", likeliest)
    chosen, losses = training.choose_anchors(rich, training.Recipe())
    print(f"Anchors by evidence: {chosen}; -ln evidence by number: {np.round(losses, 1)}")

    sampler, start = Wbic("mixed", None), time.process_time()
    sampler(
        mixture.fit_subsets(inputs, rich.outputs, anchors)[::250], inputs, rich.outputs, anchors
    )
    laplace, wbic, r_hat = (
        [one[key] for one in sampler.diagnostics] for key in ("laplace", "wbic", "r_hat")
    )
    gaps, seconds = np.subtract(wbic, laplace), time.process_time() - start
    print(f"WBIC on {len(wbic)} subsets across the ranking: {seconds:.0f} CPU s in all")
    print(f"Rank correlation with Laplace: {spearmanr(laplace, wbic)[0]:.3f}")
    print(f"WBIC minus Laplace: {gaps.min():.1f} to {gaps.max():.1f}; R-hat ≤ {max(r_hat):.3f}")

    other_tables(rich)
    splits = [held_out(rich, split) for split in range(SPLITS)]
    header(
        f"Systems held out, {SPLITS} × {FOLDS} folds",
        "AUC",
        "Calibration error",
        "Precision",
        "Recall",
        "F1",
        "Single phase above 0.75",
    )
    for name in splits[0]:
        scores = [scoring.classification_scores(said[name], rich.outputs, 0.75) for said in splits]
        table = [
            [
                s["auc"],
                s["calibration_error"],
                *[*s["single_phase"].values()][:3],
                s["screening"]["after"][0] / sum(s["screening"]["after"]),
            ]
            for s in scores
        ]
        row(name, *(f"{x:.3f}" for x in np.mean(table, axis=0)))


if __name__ == "__main__":
    main()
