"""The phase classifier on its own: `phase fit` and `phase predict`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from alloyloop.adapters.figures import phases as figures
from alloyloop.adapters.figures.page import write_figures
from alloyloop.adapters.figures.style import Figure
from alloyloop.adapters.model_file import read_model, write_model
from alloyloop.adapters.output_names import check_output_file
from alloyloop.adapters.tables.alloy_tables import any_alloys, labelled_alloys, listed_alloys
from alloyloop.advice import Remedy
from alloyloop.domain.alloys.composition import AlloyKey, Composition, alloy_key, formula
from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.phase import mixture, training
from alloyloop.domain.models.phase.explanation import explained
from alloyloop.domain.models.phase.training import Examples, Recipe
from alloyloop.domain.numerics import scores as scoring
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.views.prediction_fields import PhaseAnswer
from alloyloop.domain.views.study_fields import (
    DescriptorSubset,
    ExampleCounts,
    LabelConflict,
    PhaseFit,
)

if TYPE_CHECKING:
    from alloyloop.domain.models.phase.wbic import Wbic

MIN_ALLOYS = 4
MAX_ALLOYS = 20_000


@dataclass(frozen=True)
class ExampleFiles:
    """The tables of examples for a phase model, and how to read them."""

    files: Sequence[Path]
    column: str | None = None
    """The header of the phase labels, if it is not a usual one."""
    target: str | None = None
    """The header of a numerical property, to fit in place of the phase."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the tables' own phase labels mean."""
    layout: Columns = field(default_factory=Columns)
    """Where things are in the tables, as under `[columns]` of a spec."""


def read_examples(source: ExampleFiles) -> tuple[Examples, ExampleCounts]:
    """The files' examples, one for each alloy, and the counts of what was read or left out.

    An alloy's output is its mean value, or its majority class. A tie is left out. Refuses too few
    or too many alloys, and outputs that are all equal.
    """
    outputs: dict[AlloyKey, list[Any]] = defaultdict(list)
    alloys: dict[AlloyKey, Composition] = {}
    column, rows = source.target or source.column or source.layout.phase, 0
    for path in source.files:
        for alloy, output in labelled_alloys(
            path, column, bool(source.target), source.labels, source.layout
        ):
            rows += 1
            if output is not None:
                alloys[alloy_key(alloy)] = alloy
                outputs[alloy_key(alloy)].append(output)
    kept, values, lattices, reports, conflicts = [], [], [], [], []
    for key, reported in outputs.items():
        value = fmean(
            reported if source.target else [label in SOLID_SOLUTIONS for label in reported]
        )
        if not source.target and value and len(set(reported)) > 1:
            conflicts.append(
                LabelConflict(formula=formula(alloys[key]), labels=dict(Counter(reported)))
            )
        if source.target or value != 0.5:
            kept.append(alloys[key])
            values.append(value if source.target else round(value))
            reports.append(len(reported) * (1 if source.target else abs(2 * value - 1)))
            single = Counter(label for label in reported if label in SOLID_SOLUTIONS)
            lattices.append(single.most_common(1)[0][0] if single and values[-1] else "")
    if not MIN_ALLOYS <= len(kept) <= MAX_ALLOYS:
        raise Refusal(
            f"A fit takes {MIN_ALLOYS} to {MAX_ALLOYS:,} alloys; there are {len(kept):,}."
        )
    if len(set(values)) == 1:
        kind = "value" if source.target else "class (single phase or not)"
        raise Refusal(f"All {len(kept)} alloys have one {kind}, so there is nothing to learn.")
    labelled = sum(map(len, outputs.values()))
    examples = Examples(
        Candidates.of_alloys(kept),
        np.array(values, float),
        np.array(lattices),
        np.array(reports),
        source.target,
    )
    return examples, {
        "rows": rows,
        "unlabelled": rows - labelled,
        "duplicates": labelled - len(outputs),
        "alloys": len(kept),
        "conflicts": conflicts,
    }


@reproducibly()
def fit_phase_model(
    source: ExampleFiles,
    output: Path,
    recipe: Recipe,
    choose_anchors: bool = False,
    rescore: training.Rescorer | None = None,
    threshold: float = 0.75,
    credit: str = "",
    say: Callable[[str], None] = lambda message: None,
) -> PhaseFit:
    """Fits a phase model, writes it with its figures beside it, and returns the report of the fit.

    The report is about the part of the model for the alloys with the most elements.
    """
    check_output_file(output, "A model", ".json")
    if len(recipe.anchors) > training.MAX_ANCHORS:
        raise Refusal(f"A model takes at most {training.MAX_ANCHORS} anchors.")
    with _pointing_to_the_layout():
        examples, counts = read_examples(source)
    richest = list(examples.by_part().values())[-1]
    by_anchors = None
    if choose_anchors:
        say("Choosing anchors")
        anchors, by_anchors = training.choose_anchors(richest, recipe)
        recipe = replace(recipe, anchors=anchors)
    say("Fitting every subset of descriptors")
    model, fits = training.fit_model(examples, recipe, rescore)
    say("Comparing the simple, mixed and hierarchical models")
    by_kind: dict[str, float] = {
        kind: training.neg_log_evidence(richest, replace(recipe, kind=kind))
        for kind in mixture.KINDS
    }
    say("Fitting again without a fifth of the chemical systems, to score it")
    page = output.with_suffix(".html")
    report: PhaseFit = {
        **counts,
        "free_energy": by_kind,
        "held_out": _held_out(richest, recipe, threshold),
        "target": source.target,
        "reported_on": len(richest.alloys),
        "anchors": list(model.anchors),
        **mixture.summary(fits, model.anchors),
        "subsets": _best_subsets(fits),
        "model": str(output),
        "plots": str(page),
        "wbic": [],
    }
    if by_anchors is not None:
        report["free_energy_by_anchors"] = by_anchors
    write_model(output, model.model_copy(update={"credit": credit}))
    write_figures(page, output.name, _figures(report, richest))
    return report


def wbic_sampler(
    recipe: Recipe, subsets: int | Literal["all"], say: Callable[[str], None]
) -> "Wbic":
    """A NUTS sampler that scores descriptor subsets by WBIC. Refuses without JAX.

    `subsets` is how many of the best subsets it scores, or "all".
    """
    if not (find_spec("jax") and find_spec("numpyro")):
        raise Refusal(
            "--wbic needs jax and numpyro, and JAX has no build for Intel Macs or Windows on Arm. "
            "Leave it out, and Laplace's method ranks the subsets; or run it on another machine."
        )
    # JAX comes with this import.
    from alloyloop.domain.models.phase.wbic import Wbic

    sampler = Wbic(recipe.kind, None if subsets == "all" else subsets)
    sampler.progress = lambda done, total: say(f"NUTS: {done} of {total} subsets")
    return sampler


def predict_phases(
    alloys: object = (),
    file: Path | None = None,
    model: Path | None = None,
    layout: Columns | None = None,
) -> list[PhaseAnswer]:
    """The phase prediction for each given alloy and each alloy in `file`, in that order.

    An alloy that cannot be read has `error` in place of an answer.
    """
    fitted, layout = read_model(model), layout or Columns()
    with _pointing_to_the_layout():
        rows = [*any_alloys(alloys, layout), *(listed_alloys(file, layout) if file else ())]
    for _, alloy in rows:
        if isinstance(alloy, Refusal):
            alloy.change_remedies(_for_the_layout)
    answers = iter(explained(fitted, [alloy for _, alloy in rows if isinstance(alloy, dict)]))
    return [
        {"formula": text, **next(answers)}
        if isinstance(alloy, dict)
        else {"formula": text, "error": str(alloy)}
        for text, alloy in rows
    ]


@contextmanager
def _pointing_to_the_layout() -> Iterator[None]:
    """Applies `_for_the_layout` to any refusal that the block raises."""
    try:
        yield
    except Refusal as refusal:
        refusal.change_remedies(_for_the_layout)
        raise


def _for_the_layout(remedy: Remedy) -> Remedy:
    """The remedy, pointing to `--layout` if it asks for a key of [columns]. There is no spec."""
    if not isinstance(remedy, ColumnRule):
        return remedy
    return Remedy(f"{remedy.lead} with --layout {remedy.key}={remedy.value.strip('[]')}.")


def _held_out(
    examples: Examples, recipe: Recipe, threshold: float
) -> scoring.ClassificationScores | scoring.RegressionScores | None:
    """The scores on a fifth of the chemical systems, of a model that is fitted to the rest.

    None if too few alloys would be left to fit it.
    """
    held = scoring.system_folds(examples.alloys.fractions, 5) == 0
    if (~held).sum() < MIN_ALLOYS:
        return None
    test = examples.take(np.flatnonzero(held))
    predicted = training.fit_model(examples.take(np.flatnonzero(~held)), recipe)[0].predict(
        test.alloys
    )
    if examples.target:
        return scoring.regression_scores(predicted, test.outputs)
    return scoring.classification_scores(predicted, test.outputs, threshold)


def _best_subsets(fits: list[mixture.SubsetFit]) -> list[DescriptorSubset]:
    """The ten best descriptor subsets of the ranked `fits`, with probabilities and mean weights."""
    subsets: list[DescriptorSubset] = []
    for fit, chance in zip(fits[:10], mixture.subset_probabilities(fits), strict=False):
        weights = fit.mean[:-1].reshape(-1, len(fit.subset)).mean(axis=0).tolist()
        named = {DESCRIPTORS[n]: weight for n, weight in zip(fit.subset, weights, strict=True)}
        subsets.append(
            {"probability": chance, "free_energy": fit.neg_log_evidence, "weights": named}
        )
    return subsets


def _figures(report: PhaseFit, examples: Examples) -> list[Figure]:
    """The figures of a fit: its subsets, its held-out scores, and two PCA maps of the examples."""
    drawn = figures.subset_figures(report)
    labels, names = examples.outputs, ("single phase", "other")
    if examples.target:
        labels, names = 1.0 * (labels > np.median(labels)), ("above the median", "below")
    elif report["held_out"]:
        drawn += figures.held_out_figures(cast(scoring.ClassificationScores, report["held_out"]))
    for title, chosen in (("the likeliest subset", report["descriptors"]), ("all 15", DESCRIPTORS)):
        drawn.append(
            figures.pca_figure(
                f"PCA of {title}", examples.alloys, labels, names, chosen, report["anchors"]
            )
        )
    return drawn
