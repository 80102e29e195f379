"""The phase model on its own, outside any campaign."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from alloyloop.arguments import Alloys, Names, Paths, names, paths
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.models.phase.mixture import ANCHORS, KINDS, MAX_DESCRIPTORS, Kind
from alloyloop.domain.models.phase.training import Recipe
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.spec.sections import validated
from alloyloop.domain.views.prediction_fields import PhaseAnswer
from alloyloop.domain.views.study_fields import PhaseFit
from alloyloop.flows.studies import phases

MAX_SUBSET_SIZE = 6
"""Every subset of the 15 descriptors is fitted, and up to this size there are about 10,000."""


def predict_phases(
    formulas: Alloys = (),
    *,
    file: str | Path | None = None,
    model: str | Path | None = None,
    sheet: str | None = None,
    layout: Mapping[str, str] | None = None,
) -> list[PhaseAnswer]:
    """Each alloy's probability of a single solid solution, with its reasons, in input order.

    `model` is a file from `fit_phase_model`; by default, the literature model. `layout` has the
    keys of [columns]. An alloy that cannot be read has `error` in place of an answer.
    """
    return phases.predict_phases(
        formulas,
        Path(file) if file else None,
        Path(model) if model else None,
        _columns(layout, sheet),
    )


def fit_phase_model(
    files: Paths,
    output: str | Path = "phase-model.json",
    *,
    column: str | None = None,
    labels: Mapping[str, str] | None = None,
    target: str | None = None,
    sheet: str | None = None,
    layout: Mapping[str, str] | None = None,
    kind: Kind = "mixed",
    anchors: Names = (),
    choose_anchors: bool = False,
    max_descriptors: int = MAX_DESCRIPTORS,
    correction: bool = True,
    wbic: int | Literal["all"] | None = None,
    threshold: float = 0.75,
    credit: str = "",
    say: Callable[[str], None] = lambda message: None,
) -> PhaseFit:
    """Fits the anchor mixture to tables of alloys, and writes it with its figures beside it.

    `column` heads the phases, and `labels` says what the lab's words for them mean; `target`
    heads a number to predict instead. `wbic` is how many subsets NUTS rescores, `threshold` is
    for the screening score, and `credit` is kept in the model. `say` is told of each step.
    """
    if kind not in KINDS:
        raise Refusal(f'kind: "{kind}" is not a kind of model.{nearest(kind, KINDS)}')
    if not 1 <= max_descriptors <= MAX_SUBSET_SIZE:
        raise Refusal(f"max_descriptors: give a number from 1 to {MAX_SUBSET_SIZE}.")
    if not 0 <= threshold <= 1:
        raise Refusal("threshold: give a probability, from 0 to 1.")
    if wbic and (target or not (wbic == "all" or (isinstance(wbic, int) and wbic > 0))):
        raise Refusal('wbic: give a number or "all", and leave it out with a target.')
    tables = [Path(file) for file in paths(files, "files")]
    source = phases.ExampleFiles(tables, column, target, labels or {}, _columns(layout, sheet))
    chosen = list(dict.fromkeys(names(anchors, "anchors") or ANCHORS))
    recipe = Recipe(chosen, kind, max_descriptors, correction)
    sampler = phases.wbic_sampler(recipe, wbic, say) if wbic else None
    report = phases.fit_phase_model(
        source, Path(output), recipe, choose_anchors, sampler, threshold, credit, say
    )
    report["wbic"] = sampler.diagnostics if sampler else []
    return report


def _columns(layout: Mapping[str, str] | None, sheet: str | None) -> Columns:
    return validated(Columns, {"sheet": sheet, **(layout or {})}, "--layout")
