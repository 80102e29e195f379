"""The campaign on one offline page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alloyloop.adapters.figures import campaign as figures
from alloyloop.adapters.figures.conditions import condition_figures
from alloyloop.adapters.figures.fronts import front_figures, route_figures
from alloyloop.adapters.figures.insights import curve_figures, forecast_figures, held_out_figures
from alloyloop.adapters.figures.libraries import library_maps
from alloyloop.adapters.figures.melt_curves import melt_curve_figures
from alloyloop.adapters.figures.page import write_page
from alloyloop.adapters.figures.phases import pca_figure, weights_figure
from alloyloop.adapters.figures.section import section_figures
from alloyloop.adapters.figures.style import Figure
from alloyloop.adapters.output_names import check_output_file
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.phase.mixture import ANCHORS
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import number
from alloyloop.domain.views.implausible import assignment
from alloyloop.domain.views.insight_fields import Insights
from alloyloop.domain.views.intervals import interval
from alloyloop.domain.views.leaders import routes
from alloyloop.domain.views.status_fields import BestAlloy, PromisingSample, SampleTest
from alloyloop.domain.views.why import why
from alloyloop.flows.reporting.history import history
from alloyloop.flows.reporting.insights import Findings, findings
from alloyloop.flows.reporting.sample_sections import Link, links_from, sample_sections
from alloyloop.flows.workspace import Workspace

REPORT_FILE = "report.html"
MAX_ROWS = 5000
_EVENT = {
    "number": "#",
    "at": "UTC",
    "actor": "who",
    "kind": "kind",
    "summary": "what",
    "reason": "why",
}


@dataclass(frozen=True)
class PageTable:
    header: list[str]
    rows: list[list[object]]
    left_out: int


@dataclass(frozen=True)
class Worded:
    """A cell that shows a bound or a level, and is sorted by its number."""

    text: str
    value: float


def _value_cell(one: Property, value: float | None, text: str, is_a_bound: bool) -> object:
    return Worded(text, value) if value is not None and (one.levels or is_a_bound) else value


def page_table(rows: Sequence[Mapping[str, object]]) -> PageTable:
    """Without the columns that are empty throughout."""
    shown = rows[:MAX_ROWS]
    header = [
        key for key in (rows[0] if rows else ()) if any(r[key] not in (None, "") for r in shown)
    ]
    return PageTable(
        header, [[row[key] for key in header] for row in shown], len(rows) - len(shown)
    )


def report_path(workspace: Workspace, output: str | Path | None) -> Path:
    """Where the report goes, unless that name is refused."""
    target = workspace.output(output or workspace.folder / REPORT_FILE)
    check_output_file(target, "A report", ".html", ".htm", "")
    return target


@reproducibly()
def write_report(workspace: Workspace, output: str | Path | None = None) -> Path:
    target = report_path(workspace, output)
    contents = report_contents(workspace, findings(workspace), links_from(target, workspace))
    return write_page(target, "report.html", **contents)


def report_contents(workspace: Workspace, learnt: Findings, link: Link) -> dict[str, object]:
    """What the page's template is filled with. Every `Figure` in it is one of the report's."""
    ledger, models, status, found = learnt.ledger, learnt.models, learnt.status, learnt.insights
    spec, awaited = models.spec, ledger.pending(models.spec)
    records, judged = ledger.in_order(), models.data.ranking
    weak = {judged.records[row].id: one for row, one in judged.fragile.items()}
    fragile = {row: weak[one.id] for row, one in enumerate(records) if one.id in weak}
    ranking = ParetoRanking(spec, records, fragile)
    ranking.baselines = judged.baselines
    chance = models.probability(models.survey) if models.classifier else None
    noisy = {one["sample_id"] for one in found["leaders"] if one["noisy"]}
    fronts = list(front_figures(ranking, awaited, found["take"], noisy))
    picks = awaited or (ledger.batch(ledger.last_batch) if ledger.last_batch else [])
    events = history(workspace)[::-1]
    maps = []
    if not spec.space.alloy:
        maps.append(figures.map_figure(ranking, models.problem.space, models.survey, chance))
    return dict(  # noqa: C408
        title=spec.name,
        status=status,
        insights=found,
        front=fronts[:1],
        best=page_table(_leader_rows(spec, ledger, found)),
        left_out=page_table(
            [
                _best_row(spec, ledger, one) | {"left out because": one["remark"]}
                for one in found["left_out"]
            ]
        ),
        libraries=[library_maps(spec, one) for one in ranking.records if one.is_library],
        section=list(section_figures(models, found)),
        routes=list(route_figures(ranking, routes(ranking))),
        route_fronts=page_table(
            [
                {"route": one["route"]} | _best_row(spec, ledger, best) | {"remark": best["remark"]}
                for one in found["routes"]
                for best in one["best"]
            ]
        ),
        effects=page_table(found["effect_table"]),
        curves=list(curve_figures(spec, found)),
        melt_curves=list(melt_curve_figures(spec, ledger.records, found, folded=False)),
        more_melt_curves=list(melt_curve_figures(spec, ledger.records, found, folded=True)),
        conditions=list(condition_figures(models, found["take"])),
        parities=list(held_out_figures(spec, ledger.records, found)),
        picks=page_table([_pick_row(spec, ledger, record) for record in picks]),
        to_test=page_table([_untested_row(spec, one) for one in status["to_test"]]),
        promising=page_table([_untested_row(spec, one) for one in status["promising"]]),
        progress=[
            *fronts[1:],
            *figures.progress_figures(status["hypervolume"]),
            *maps,
        ],
        checks=[
            *forecast_figures(spec, ranking.records),
            *figures.melt_figures(spec, ranking.records),
            *_classifier_figures(models),
        ],
        own=sample_sections(workspace, spec, ledger, _leading(found), link),
        samples=page_table([_sample_row(ranking, n) for n in range(len(ranking.records))]),
        history=page_table([{title: e.get(key) for key, title in _EVENT.items()} for e in events]),
    )


def _leading(found: Insights) -> list[str]:
    """The ids of the alloy to take, the runner-up and the rest of the front, with any repeats."""
    alloys = sorted(found["leaders"], key=lambda one: one["sample_id"] != found["take"])
    ranked = [*alloys[:1], *filter(None, [found["runner_up"]]), *alloys[1:]]
    return [name for one in ranked for name in one["melts"]]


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
    for name, one in spec.measured.items():
        is_a_bound = bool(record.bound(name))
        row[one.title] = _value_cell(one, record.mean(name), record.shown(one), is_a_bound)
    row |= {"phase": record.phase(spec), "status": record.status(spec)}
    analysis = "as measured" + " (wt%)" * spec.space.by_weight
    row |= {analysis: record.measured_formula(spec)} | _treatment(spec, record)
    withheld = [f"implausible, not used: {assignment(spec, value)}" for value in record.withheld]
    return row | {"notes": "; ".join([*withheld, *record.texts("notes")])}


def _leader_rows(spec: Spec, ledger: Ledger, found: Insights) -> list[dict[str, object]]:
    """The alloy to take comes first, and then the runner-up."""
    roles, alloys = {found["take"]: "take"}, list[BestAlloy](found["leaders"])
    noisy = {one["sample_id"]: one["noisy"] for one in found["leaders"]}
    if found["once_confirmed"]:
        roles[found["once_confirmed"]] = "take once confirmed"
    if second := found["runner_up"]:
        roles.setdefault(second["sample_id"], "runner-up")
        if second["sample_id"] not in noisy:
            alloys.append(second)
    places = {name: place for place, name in enumerate(roles)}
    rows = []
    for one in sorted(alloys, key=lambda one: places.get(one["sample_id"], len(places))):
        doubt = noisy.get(one["sample_id"])
        remarks = [doubt and f"{doubt}: remake it", one["remark"]]
        rows.append(
            {"choice": roles.get(one["sample_id"])}
            | _best_row(spec, ledger, one)
            | {"remark": "; ".join(filter(None, remarks))}
        )
    return rows


def _best_row(spec: Spec, ledger: Ledger, best: BestAlloy) -> dict[str, object]:
    record = ledger.records[best["sample_id"]]
    row = {"sample": record.id, "lab id": best["lab_id"], **_alloy(spec, record)}
    for name, value in (best["values"] | best["limits"]).items():
        one, shown = spec.described(name), best["shown"][name]
        row[one.title] = _value_cell(one, float(number(value)), shown, name in best["bounds"])
        if compared := best.get("vs_incumbent", {}).get(name):
            row[one.title] = Worded(f"{shown} ({compared['shown']})", value)
    varied = {k: v for k, v in _treatment(spec, record).items() if k not in spec.fixed_treatment}
    return row | {"phase": best["phase"]} | varied


def _pick_row(spec: Spec, ledger: Ledger, record: Record) -> dict[str, object]:
    reasons = record.sample.reasons
    row: dict[str, object] = {"sample": record.id, **_alloy(spec, record)}
    row["why"] = why(spec, ledger, record.sample)
    for one in (*spec.objectives, *map(spec.described, spec.predicted)):
        row[one.title] = interval(reasons.get("predictions", {}).get(one.name))
    row["P(phase)"] = f"{reasons['probability']:.0%}" if "probability" in reasons else ""
    return row | {
        k: v for k, v in _treatment(spec, record).items() if k not in spec.fixed_treatment
    }


def _untested_row(spec: Spec, sample: SampleTest | PromisingSample) -> dict[str, object]:
    row: dict[str, object] = {"sample": sample["sample_id"], "lab id": sample["lab_id"]}
    row |= {"test": sample.get("test"), "alloy": sample["alloy"]}
    said = sample["predictions"]
    return row | {one.title: interval(said.get(name)) for name, one in spec.measured.items()}


def _alloy(spec: Spec, record: Record) -> dict[str, object]:
    return {f"alloy ({spec.space.shown_unit})": spec.space.formula(record.sample.composition)}


def _treatment(spec: Spec, record: Record) -> dict[str, object]:
    return {variable.name: record.treatment.get(variable.name) for variable in spec.process}
