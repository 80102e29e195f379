"""The anchor mixture on Borg and Pei: speed, evidence, and skill on unseen chemical systems."""

import time
from collections import defaultdict

import numpy as np
from commands import header, row
from pools import DATA
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from alloyloop.domain.alloys.descriptors import DESCRIPTORS, describe_formulas
from alloyloop.domain.models.phase import mixture, training
from alloyloop.domain.models.phase.wbic import Wbic
from alloyloop.domain.numerics import scores as scoring
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.flows.studies.phases import ExampleFiles, read_examples

SPLITS = 3
FOLDS = 5


def yang_zhang(descriptors: np.ndarray) -> np.ndarray:
    """Ω ≥ 1.1 and δ ≤ 6.6%."""
    d = dict(zip(DESCRIPTORS, descriptors.T, strict=True))
    order = d["melting_mean"] * d["mixing_entropy"] >= 1100 * np.abs(d["mixing_enthalpy"])
    return 1.0 * (order & (d["size_mismatch"] <= 6.6))


def held_out(examples: training.Examples, split: int) -> dict[str, np.ndarray]:
    folds = scoring.system_folds(examples.alloys.fractions, FOLDS, split)
    said = defaultdict(lambda: np.zeros(len(folds)))
    for fold in range(FOLDS):
        test, known = np.flatnonzero(folds == fold), examples.take(np.flatnonzero(folds != fold))
        model, alloys = training.fit_model(known, training.Recipe())[0], examples.alloys.take(test)
        said["anchor mixture with local correction"][test] = model.predict(alloys)
        bare = model.parts[0].model_copy(
            update={"correction": [], "correction_variance": 0, "trust": 1}
        )
        said["anchor mixture alone"][test] = model.model_copy(update={"parts": [bare]}).predict(
            alloys
        )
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
        row(kind, f"{training.summed(fits):.1f}", ", ".join(DESCRIPTORS[n] for n in fits[0].subset))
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
