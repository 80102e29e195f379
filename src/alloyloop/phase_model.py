"""The phase model on its own, outside any campaign."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from alloyloop.advice import Place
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
"""The largest `max_descriptors`. Up to this size, the 15 descriptors have about 10,000 subsets."""


def predict_phases(
    formulas: Alloys = (),
    *,
    file: str | Path | None = None,
    model: str | Path | None = None,
    sheet: str | None = None,
    layout: Mapping[str, str] | None = None,
) -> list[PhaseAnswer]:
    """Predicts each alloy's probability of forming a single solid solution, with the reasons.

    Args:
        formulas: The alloys: a formula, a mapping from element to amount, a list of either, or a
            data frame.
        file: A table of more alloys, with a formula column or a column for each element.
        model: A file that `fit_phase_model` wrote. By default, the shipped literature model.
        sheet: The sheet to read, if `file` is a workbook with several.
        layout: How the table is laid out, with the keys of `[columns]`, like `{"unit": "wt%"}`.

    Returns:
        One answer for each alloy in the order given, with those of `formulas` first. An alloy that
        cannot be read has only `formula` and `error`. A model that was fitted with a `target`
        gives an estimate of that number in place of a probability.

    Raises:
        Refusal: The table or the model file cannot be read, or `layout` is not valid.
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
    """Fits a phase model to tables of alloys, and writes it to a file with its figures beside it.

    Args:
        files: One table or several, with 4 to 20,000 different alloys in all.
        output: The model file to write, which ends in `.json`. The figures go to a page of the
            same name that ends in `.html`.
        column: The header of the phase labels, if it is not a usual one.
        labels: What the lab's own words for phases mean, like `{"gamma": "FCC"}`.
        target: The header of a number to predict in place of the phase.
        sheet: The sheet to read from workbooks that have several.
        layout: How the tables are laid out, with the keys of `[columns]`, like `{"unit": "wt%"}`.
        kind: "simple" fits one linear model, and "mixed" fits one for each anchor. "hierarchical"
            also ties the anchors' weights to a shared mean.
        anchors: The formulas of up to six anchor alloys. By default, the Cantor and Senkov alloys.
        choose_anchors: Whether to choose the anchors by their evidence, from `anchors` and from
            typical alloys of the tables.
        max_descriptors: The most descriptors in a subset, from 1 to 6.
        correction: Whether to add thermodynamics and trees to the anchor mixture. A model with a
            `target` never has them.
        wbic: How many of the best subsets to rescore by WBIC from NUTS draws, or "all". By default
            none are, and Laplace's approximation ranks them.
        threshold: The probability from which an alloy passes, in the held-out screening score.
        credit: The source of the data, which is kept in the model file.
        say: A function that is called with a line of text as each step begins.

    Returns:
        The counts of rows and alloys, the fitted weights, the held-out scores, and the paths that
        were written.

    Raises:
        Refusal: An argument is out of range, a table or a label cannot be read, there are too few
            or too many alloys, they all have one outcome, or `wbic` is given without JAX installed.
    """
    if kind not in KINDS:
        cause = f'"{kind}" is not a kind of model.{nearest(kind, KINDS)}'
        raise Refusal(cause, place=Place("kind"))
    if not 1 <= max_descriptors <= MAX_SUBSET_SIZE:
        raise Refusal(f"give a number from 1 to {MAX_SUBSET_SIZE}.", place=Place("max_descriptors"))
    if not 0 <= threshold <= 1:
        raise Refusal("give a probability, from 0 to 1.", place=Place("threshold"))
    is_valid_wbic = wbic == "all" or (isinstance(wbic, int) and wbic > 0)
    if wbic and (target or not is_valid_wbic):
        cause = 'give a number or "all", and leave it out with a target.'
        raise Refusal(cause, place=Place("wbic"))
    tables = [Path(file) for file in paths(files, "files")]
    source = phases.ExampleFiles(tables, column, target, labels or {}, _columns(layout, sheet))
    anchor_formulas = list(dict.fromkeys(names(anchors, "anchors") or ANCHORS))
    recipe = Recipe(anchor_formulas, kind, max_descriptors, correction)
    sampler = phases.wbic_sampler(recipe, wbic, say) if wbic else None
    report = phases.fit_phase_model(
        source, Path(output), recipe, choose_anchors, sampler, threshold, credit, say
    )
    report["wbic"] = sampler.diagnostics if sampler else []
    return report


def _columns(layout: Mapping[str, str] | None, sheet: str | None) -> Columns:
    """The `[columns]` section that a layout and a sheet's name amount to, validated."""
    keys: dict[str, object] = {"sheet": sheet, **(layout or {})}
    lists = {key: [keys[key]] for key in ("ignore", "blank") if isinstance(keys.get(key), str)}
    return validated(Columns, keys | lists, "--layout")
