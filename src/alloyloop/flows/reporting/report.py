"""The campaign on one offline page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alloyloop.adapters.figures import campaign as figures
from alloyloop.adapters.figures.page import write_page
from alloyloop.adapters.figures.phases import pca_figure, weights_figure
from alloyloop.adapters.figures.style import Figure
from alloyloop.adapters.spec_file import read_named_files
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.phase.mixture import ANCHORS
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.intervals import interval
from alloyloop.flows.reporting.history import history
from alloyloop.flows.reporting.status import status_of
from alloyloop.flows.workspace import Workspace

REPORT_FILE = "report.html"
MAX_ROWS = 5000


@dataclass(frozen=True)
class PageTable:
    header: list[str]
    rows: list[list[object]]
    left_out: int


def page_table(rows: Sequence[Mapping[str, object]]) -> PageTable:
    """Without the columns that are empty throughout."""
    shown = rows[:MAX_ROWS]
    header = [
        key for key in (rows[0] if rows else ()) if any(r[key] not in (None, "") for r in shown)
    ]
    return PageTable(
        header, [[row[key] for key in header] for row in shown], len(rows) - len(shown)
    )


@reproducibly()
def write_report(workspace: Workspace, output: str | Path | None = None) -> Path:
    target = workspace.output(output or workspace.folder / REPORT_FILE)
    spec, ledger, spec_fault = workspace.view()
    files = None if spec_fault else read_named_files(spec, workspace.folder)
    models = FittedModels(workspace.problem(ledger.specs[-1], files), TrainingData.of(spec, ledger))
    found = status_of(workspace, spec, ledger, spec_fault)
    ranking = ParetoRanking(spec, ledger.in_order())
    chance = models.probability(models.survey) if models.classifier else None
    rows = [_sample_row(ranking, position) for position in range(len(ranking.records))]
    unshown = ("status", "notes")
    keys = {
        "number": "#",
        "at": "UTC",
        "actor": "who",
        "kind": "kind",
        "summary": "what",
        "reason": "why",
    }
    return write_page(
        target,
        "report.html",
        title=spec.name,
        status=found,
        best=page_table(
            [
                {k: v for k, v in rows[n].items() if k not in unshown}
                | {"remark": "; ".join(ranking.doubts(n))}
                for n in ranking.front
            ]
        ),
        progress=[
            *figures.front_figures(ranking),
            *figures.progress_figures(found["hypervolume"]),
            figures.map_figure(ranking, models.problem.space, models.survey, chance),
        ],
        models=[
            *figures.prediction_figures(spec, ranking.records),
            *figures.melt_figures(spec, ranking.records),
            *_classifier_figures(models),
        ],
        awaited=page_table([_awaited_row(spec, record) for record in ledger.pending(spec)]),
        samples=page_table(rows),
        history=page_table(
            [{title: e.get(key) for key, title in keys.items()} for e in history(workspace)[::-1]]
        ),
    )


def refresh_report(workspace: Workspace) -> None:
    """Writes the report if anything has been recorded since it was last written."""
    path = workspace.folder / REPORT_FILE
    if not path.exists() or path.stat().st_mtime_ns <= workspace.database.path.stat().st_mtime_ns:
        write_report(workspace)


def _classifier_figures(models: FittedModels) -> list[Figure]:
    labels = models.data.feasible
    if not (models.classifier and (labels == 0).any() and (labels == 1).any()):
        return []
    summary, known = models.classifier.summary(), np.isfinite(labels)
    weights = weights_figure(summary)
    weights.title = "The phase classifier's weights"
    weights.caption += " These are the lab's own lesson, on top of any prior."
    chosen = sorted(summary["inclusion"], key=lambda name: -summary["inclusion"][name])[:4]
    alloys, names = models.data.made.take(known), ("as wanted", "wrong phase or failed")
    return [
        weights,
        pca_figure(
            "PCA of the likeliest descriptors",
            alloys,
            labels[known],
            names,
            chosen,
            ANCHORS,
            models.spec.space.formula,
        ),
    ]


def _sample_row(ranking: ParetoRanking, position: int) -> dict[str, object]:
    spec, record = ranking.spec, ranking.records[position]
    row: dict[str, object] = {
        "sample": record.id,
        "lab id": ", ".join(record.aliases),
        "batch": record.sample.batch,
    }
    row |= _alloy(spec, record)
    for objective, value in zip(spec.objectives, ranking.values[position].tolist(), strict=True):
        row[objective.title] = None if np.isnan(value) else value
    row |= {one.title: record.mean(name) for name, one in spec.measured.items()}
    row |= {"phase": record.phase(spec), "status": record.status(spec)}
    analysis = "as measured" + " (wt%)" * spec.space.by_weight
    row |= {analysis: record.measured_formula(spec)} | _treatment(spec, record)
    return row | {"notes": "; ".join(record.texts("notes"))}


def _awaited_row(spec: Spec, record: Record) -> dict[str, object]:
    reasons = record.sample.reasons
    row: dict[str, object] = {"sample": record.id, **_alloy(spec, record)}
    for one in (*spec.objectives, *spec.measured.values()):
        row[one.title] = interval(reasons.get("predictions", {}).get(one.name))
    for title, key, form in (
        ("P(phase)", "probability", ".0%"),
        ("acquisition", "acquisition", ".2%"),
    ):
        row[title] = format(reasons[key], form) if key in reasons else ""
    return row | {"chosen by": reasons.get("method", "")} | _treatment(spec, record)


def _alloy(spec: Spec, record: Record) -> dict[str, object]:
    return {f"alloy ({spec.space.shown_unit})": spec.space.formula(record.sample.composition)}


def _treatment(spec: Spec, record: Record) -> dict[str, object]:
    return {variable.name: record.treatment.get(variable.name) for variable in spec.process}
