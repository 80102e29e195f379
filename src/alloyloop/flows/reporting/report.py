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
from alloyloop.domain.text import number, percent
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
_EVENT_TITLES = {
    "number": "#",
    "at": "UTC",
    "actor": "who",
    "kind": "kind",
    "summary": "what",
    "reason": "why",
}


@dataclass(frozen=True)
class PageTable:
    """A table as the page shows it."""

    header: list[str]
    rows: list[list[object]]
    left_out: int
    """How many rows beyond `MAX_ROWS` are not shown."""


@dataclass(frozen=True)
class SortableText:
    """A cell that shows text, such as a bound or a level, and is sorted by a number."""

    text: str
    value: float


def _value_cell(prop: Property, value: float | None, text: str, is_a_bound: bool) -> object:
    """The value itself, or a `SortableText` if it is a level or a bound."""
    return SortableText(text, value) if value is not None and (prop.levels or is_a_bound) else value


def page_table(rows: Sequence[Mapping[str, object]]) -> PageTable:
    """The first `MAX_ROWS` rows as a table for a page, without the columns that are empty."""
    shown = rows[:MAX_ROWS]
    header = [
        key for key in (rows[0] if rows else ()) if any(r[key] not in (None, "") for r in shown)
    ]
    return PageTable(
        header, [[row[key] for key in header] for row in shown], len(rows) - len(shown)
    )


def report_path(workspace: Workspace, output: str | Path | None) -> Path:
    """The path to write the report to. It refuses a name that does not suit a report."""
    target = workspace.output(output or workspace.folder / REPORT_FILE)
    check_output_file(target, "A report", ".html", ".htm", "")
    return target


@reproducibly()
def write_report(workspace: Workspace, output: str | Path | None = None) -> Path:
    """Writes the report, by default as the campaign's report.html, and returns its path."""
    target = report_path(workspace, output)
    contents = report_contents(workspace, findings(workspace), links_from(target, workspace))
    return write_page(target, "report.html", **contents)


def report_contents(workspace: Workspace, learnt: Findings, link: Link) -> dict[str, object]:
    """By name, the values that fill the report's template: its texts, tables and figures."""
    ledger, models, status, insights = learnt.ledger, learnt.models, learnt.status, learnt.insights
    spec, awaited = models.spec, ledger.pending(models.spec)
    records, judged = ledger.in_order(), models.data.ranking
    weak = {judged.records[row].id: cause for row, cause in judged.fragile.items()}
    fragile = {row: weak[record.id] for row, record in enumerate(records) if record.id in weak}
    ranking = ParetoRanking(spec, records, fragile)
    ranking.baselines = judged.baselines
    has_phase_model = bool(spec.feasibility and models.classifier)
    chance = models.probability(models.survey) if has_phase_model else None
    has_section = has_phase_model or any(
        insight["beats_the_mean"] for insight in insights["properties"].values()
    )
    noisy = {leader["sample_id"] for leader in insights["leaders"] if leader["noisy"]}
    fronts = list(front_figures(ranking, awaited, insights["take"], noisy))
    picks = awaited or (ledger.batch(ledger.last_batch) if ledger.last_batch else [])
    events = history(workspace)[::-1]
    maps = []
    if not spec.space.alloy:
        maps.append(figures.map_figure(ranking, models.problem.space, models.survey, chance))
    return dict(  # noqa: C408
        title=spec.name,
        status=status,
        insights=insights,
        front=fronts[:1],
        best=page_table(_leader_rows(spec, ledger, insights)),
        left_out=page_table(
            [
                _best_row(spec, ledger, alloy) | {"left out because": alloy["remark"]}
                for alloy in insights["left_out"]
            ]
        ),
        libraries=[library_maps(spec, record) for record in ranking.records if record.is_library],
        section=list(section_figures(models, insights)) if has_section else [],
        routes=list(route_figures(ranking, routes(ranking))),
        route_fronts=page_table(
            [
                {"route": route["route"]}
                | _best_row(spec, ledger, best)
                | {"remark": best["remark"]}
                for route in insights["routes"]
                for best in route["best"]
            ]
        ),
        effects=page_table(insights["effect_table"]),
        curves=list(curve_figures(spec, insights)),
        melt_curves=list(melt_curve_figures(spec, ledger.records, insights, folded=False)),
        more_melt_curves=list(melt_curve_figures(spec, ledger.records, insights, folded=True)),
        conditions=list(condition_figures(models, insights["take"])),
        parities=list(held_out_figures(spec, ledger.records, insights)),
        picks=page_table([_pick_row(spec, ledger, record) for record in picks]),
        to_test=page_table([_untested_row(spec, order) for order in status["to_test"]]),
        promising=page_table([_untested_row(spec, sample) for sample in status["promising"]]),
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
        own=sample_sections(workspace, spec, ledger, _leader_ids(insights), link),
        samples=page_table([_sample_row(ranking, n) for n in range(len(ranking.records))]),
        history=page_table(
            [{title: e.get(key) for key, title in _EVENT_TITLES.items()} for e in events]
        ),
    )


def _leader_ids(insights: Insights) -> list[str]:
    """The sample ids of the recommended alloy, the runner-up and the rest of the Pareto front.

    Each alloy contributes the ids of all its melts.
    """
    alloys = sorted(insights["leaders"], key=lambda alloy: alloy["sample_id"] != insights["take"])
    ranked = [*alloys[:1], *filter(None, [insights["runner_up"]]), *alloys[1:]]
    return [name for alloy in ranked for name in alloy["melts"]]


def refresh_report(workspace: Workspace) -> None:
    """Writes the report if anything has been recorded since it was last written."""
    path = workspace.folder / REPORT_FILE
    if not path.exists() or path.stat().st_mtime_ns <= workspace.database.path.stat().st_mtime_ns:
        write_report(workspace)


def _classifier_figures(models: FittedModels) -> list[Figure]:
    """Plots of the phase classifier's weights, and of a PCA of its descriptors.

    The list is empty until there are both feasible and infeasible samples.
    """
    labels = models.data.feasible
    if not (models.classifier and (labels == 0).any() and (labels == 1).any()):
        return []
    summary, known = models.classifier.summary(), np.isfinite(labels)
    weights = weights_figure(summary)
    kind = "phase" if models.spec.feasibility else "failure"
    weights.title = f"The {kind} classifier's weights"
    weights.caption += " They are learnt from the lab's own results, in addition to any prior."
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
    """The row of the report's table of all samples for `ranking.records[position]`."""
    spec, record = ranking.spec, ranking.records[position]
    row: dict[str, object] = {
        "sample": record.id,
        "lab id": ", ".join(record.aliases),
        "batch": record.sample.batch,
    }
    row |= _alloy(spec, record)
    for objective, value in zip(spec.objectives, ranking.values[position].tolist(), strict=True):
        row[objective.title] = None if np.isnan(value) else value
    for name, prop in spec.measured.items():
        is_a_bound = bool(record.bound(name))
        row[prop.title] = _value_cell(prop, record.mean(name), record.shown(prop), is_a_bound)
    row |= {"phase": record.phase(spec), "status": record.status(spec)}
    analysis = "as measured (wt%)" if spec.space.by_weight else "as measured"
    row |= {analysis: record.measured_formula(spec)} | _treatment(spec, record)
    withheld = [f"implausible, not used: {assignment(spec, value)}" for value in record.withheld]
    return row | {"notes": "; ".join([*withheld, *record.texts("notes")])}


def _leader_rows(spec: Spec, ledger: Ledger, insights: Insights) -> list[dict[str, object]]:
    """The rows of the report's table of best alloys: the recommended one, runner-up and others."""
    roles, alloys = {insights["take"]: "take"}, list[BestAlloy](insights["leaders"])
    noisy = {alloy["sample_id"]: alloy["noisy"] for alloy in insights["leaders"]}
    if insights["once_confirmed"]:
        roles[insights["once_confirmed"]] = "take once confirmed"
    if runner_up := insights["runner_up"]:
        roles.setdefault(runner_up["sample_id"], "runner-up")
        if runner_up["sample_id"] not in noisy:
            alloys.append(runner_up)
    places = {name: place for place, name in enumerate(roles)}
    rows = []
    for alloy in sorted(alloys, key=lambda alloy: places.get(alloy["sample_id"], len(places))):
        doubt = noisy.get(alloy["sample_id"])
        remarks = [doubt and f"{doubt}: remake it", alloy["remark"]]
        rows.append(
            {"choice": roles.get(alloy["sample_id"])}
            | _best_row(spec, ledger, alloy)
            | {"remark": "; ".join(filter(None, remarks))}
        )
    return rows


def _best_row(spec: Spec, ledger: Ledger, best: BestAlloy) -> dict[str, object]:
    """The cells of one best alloy: its names, composition, values, phase and treatment."""
    record = ledger.records[best["sample_id"]]
    row = {"sample": record.id, "lab id": best["lab_id"], **_alloy(spec, record)}
    for name, value in (best["values"] | best["limits"]).items():
        prop, shown = spec.described(name), best["shown"][name]
        row[prop.title] = _value_cell(prop, float(number(value)), shown, name in best["bounds"])
        if compared := best.get("vs_incumbent", {}).get(name):
            row[prop.title] = SortableText(f"{shown} ({compared['shown']})", value)
    varied = {k: v for k, v in _treatment(spec, record).items() if k not in spec.fixed_treatment}
    return row | {"phase": best["phase"]} | varied


def _pick_row(spec: Spec, ledger: Ledger, record: Record) -> dict[str, object]:
    """The cells of one picked sample: why it was picked, and what was predicted of it."""
    reasons = record.sample.reasons
    row: dict[str, object] = {"sample": record.id, **_alloy(spec, record)}
    row["why"] = why(spec, ledger, record.sample)
    for prop in (*spec.objectives, *map(spec.described, spec.predicted)):
        row[prop.title] = interval(reasons.get("predictions", {}).get(prop.name))
    chance_title = "chance of the phase" if spec.feasibility else "chance to be made"
    row[chance_title] = percent(reasons["probability"]) if "probability" in reasons else ""
    return row | {
        k: v for k, v in _treatment(spec, record).items() if k not in spec.fixed_treatment
    }


def _untested_row(spec: Spec, sample: SampleTest | PromisingSample) -> dict[str, object]:
    """A table row of predictions for a sample that awaits a test or was nearly picked for one."""
    row: dict[str, object] = {"sample": sample["sample_id"], "lab id": sample["lab_id"]}
    row |= {"test": sample.get("test"), "alloy": sample["alloy"]}
    predictions = sample["predictions"]
    return row | {
        prop.title: interval(predictions.get(name)) for name, prop in spec.measured.items()
    }


def _alloy(spec: Spec, record: Record) -> dict[str, object]:
    return {f"alloy ({spec.space.shown_unit})": spec.space.formula(record.sample.composition)}


def _treatment(spec: Spec, record: Record) -> dict[str, object]:
    return {variable.name: record.treatment.get(variable.name) for variable in spec.process}
