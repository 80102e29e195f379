"""Tables of samples with their alloys, which give up details to fit a narrow terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from alloyloop import counted, interval
from alloyloop.cli.layout import TextColumn, fits, table_text
from alloyloop.cli.screen import ScreenBlock
from alloyloop.cli.terminal import cell_of, probability

if TYPE_CHECKING:
    from alloyloop import (
        AwaitedSample,
        BestAlloy,
        Insights,
        Prediction,
        PromisingSample,
        SampleTest,
        Status,
        StockedMelt,
    )


def alloy_header(title: str, unit: str) -> str:
    """The header of a column of formulas, with the unit unless that is at%.

    A formula like Al10Co30Ni60 is known to be in at%, but Ni-14Cr could be in either unit.
    """
    return title if unit == "at%" else f"{title} ({unit})"


def probability_header(wanted_phases: Sequence[str]) -> str:
    """The header of the classifier's probability, which without a phase goal is of no failure."""
    return "chance of the phase" if wanted_phases else "chance to be made"


def beside_incumbent(shown: str, name: str, answer: "BestAlloy | Prediction") -> str:
    """A property's value, followed by its difference from any incumbent, like `812 (+12%)`."""
    compared = answer.get("vs_incumbent", {}).get(name)
    return f"{shown} ({compared['shown']})" if compared else shown


def best_table(
    title: str,
    alloys: "Sequence[BestAlloy]",
    campaign: "Status | Insights",
    width: int,
    verbose: bool,
) -> ScreenBlock:
    """The table of best alloys with their values. A remark stands below its alloy's row."""
    unit = campaign["unit"]
    titles = {goal["name"]: goal["title"] for goal in campaign["objectives"]}
    titles |= {limit["name"]: limit["title"] for limit in campaign["limits"]}
    names = [
        _column("sample", alloys, "sample_id"),
        _column("lab id", alloys, "lab_id"),
        _column(alloy_header("alloy", unit), alloys, "formula"),
    ]
    values = [
        TextColumn(
            header,
            [beside_incumbent(alloy["shown"].get(name, ""), name, alloy) for alloy in alloys],
        )
        for name, header in titles.items()
    ]
    extras = [
        _column("phase", alloys, "phase"),
        _column("melt", alloys, "melt_id"),
        _column(alloy_header("as measured", unit), alloys, "measured_alloy"),
    ]
    if verbose:
        values, extras = values + extras, []
    title, treatment = _treatment_columns(
        title, alloys, campaign["treatment_units"], names + values, width
    )
    header, rows = _table_with([*names, *treatment, *values], extras, width)
    for index, alloy in enumerate(alloys):
        if alloy["remark"]:
            rows[index] += f"\n  {alloy['remark']}"
    return ScreenBlock(rows, "best alloy", first_share=3, title=title, header=header)


def awaited_table(
    samples: "Sequence[AwaitedSample]",
    status: "Status",
    to_approve: bool,
    width: int,
    verbose: bool,
) -> ScreenBlock:
    """The table of awaited samples. Their predictions are left out unless they fit or `verbose`."""
    count = counted(len(samples), "sample")
    title = f"To approve: {count}" if to_approve else f"Awaited: {count}"
    melts = [
        f"{sample['melt_id']} (new)" if sample.get("new_melt") else sample.get("melt_id", "")
        for sample in samples
    ]
    names = [
        _column("sample", samples, "sample_id"),
        TextColumn("melt", melts),
        _column(alloy_header("alloy", status["unit"]), samples, "formula"),
    ]
    lacks = [
        ", ".join(sample["missing"]) if sample["partly_measured"] else "all" for sample in samples
    ]
    any_result = any(sample["partly_measured"] for sample in samples)
    results = [TextColumn("lacks", lacks)] if any_result else []
    chances = [probability(sample["probability"]) for sample in samples]
    extras = [
        *_prediction_columns(samples, status),
        TextColumn(probability_header(status["wanted_phases"]), chances),
    ]
    if verbose:
        results, extras = results + extras, []
    title, treatment = _treatment_columns(
        title, samples, status["treatment_units"], names + results, width
    )
    header, rows = _table_with([*names, *treatment, *results], extras, width)
    if to_approve:
        return ScreenBlock(rows, "unapproved sample", first_share=8, title=title, header=header)
    return ScreenBlock(rows, "awaited sample", first_share=3, title=title, header=header)


def untested_table(
    title: str,
    noun: str,
    samples: "Sequence[SampleTest | PromisingSample]",
    status: "Status",
    width: int,
    verbose: bool,
) -> ScreenBlock:
    """The table of samples that await a test or just missed one, with what is known of each."""
    names = [
        _column("sample", samples, "sample_id"),
        _column("lab id", samples, "lab_id"),
        _column("test", samples, "test"),
    ]
    extras = [
        _column(alloy_header("alloy", status["unit"]), samples, "alloy"),
        *_prediction_columns(samples, status),
    ]
    if verbose:
        names, extras = names + extras, []
    header, rows = _table_with(names, extras, width)
    return ScreenBlock(rows, noun, first_share=4, title=title, header=header)


def melts_table(title: str, melts: "Sequence[StockedMelt]", width: int) -> ScreenBlock:
    """The table of melts, with how many coupons each has given and has left."""
    columns = [
        _column("melt", melts, "melt_id"),
        _column("lab id", melts, "lab_id"),
        _column("alloy", melts, "alloy"),
        _column("as measured", melts, "measured_alloy"),
        _column("state", melts, "state"),
        TextColumn("coupons", [str(len(melt["coupons"])) for melt in melts]),
        _column("awaited", melts, "pending"),
        _column("left", melts, "left"),
    ]
    header, rows = table_text(columns, width)
    return ScreenBlock(rows, "melt", title=title, header=header)


def _column(header: str, rows: Sequence[Mapping[str, object]], key: str) -> TextColumn:
    """The column that holds each row's value under `key`."""
    return TextColumn(header, [cell_of(row.get(key)) for row in rows])


def _prediction_columns(
    samples: "Sequence[AwaitedSample | SampleTest | PromisingSample]", status: "Status"
) -> list[TextColumn]:
    """A column for each property that is predicted of any sample, the objectives first."""
    predictions = [sample["predictions"] or {} for sample in samples]
    objectives = [objective["name"] for objective in status["objectives"]]
    columns = []
    for name in dict.fromkeys([*objectives, *(name for row in predictions for name in row)]):
        known = [row[name] for row in predictions if name in row]
        has_intervals = any("chances" not in cell and cell["low"] < cell["high"] for cell in known)
        header = f"{name} (90% interval)" if has_intervals else name
        columns.append(TextColumn(header, [interval(row.get(name)) for row in predictions]))
    return columns


def _treatment_columns(
    title: str,
    samples: "Sequence[AwaitedSample | BestAlloy]",
    units: Mapping[str, str],
    others: list[TextColumn],
    width: int,
) -> tuple[str, list[TextColumn]]:
    """A table's title with the settings that all samples share, and columns for the other settings.

    If a column for each variable does not fit beside `others`, they are joined into one, and the
    title explains it.
    """
    treatments = [sample["treatment"] for sample in samples]
    shared, columns = [], []
    for name in dict.fromkeys(name for treatment in treatments for name in treatment):
        levels = [setting_of(treatment.get(name, "-")) for treatment in treatments]
        if len(set(levels)) == 1:
            shared.append(with_unit(name, levels[0], units))
        else:
            columns.append(TextColumn(variable_header(name, units), levels))
    if shared:
        title += f", {'all with' if len(samples) > 1 else 'with'} {', '.join(shared)}"
    if len(columns) < 2 or fits(others + columns, width):
        return title, columns
    joined = ["/".join(levels) for levels in zip(*(c.cells for c in columns), strict=True)]
    legend = " / ".join(column.header for column in columns)
    return f"{title}\ntreatment = {legend}", [TextColumn("treatment", joined)]


def setting_of(value: float | str) -> str:
    """A level or a number of a process variable, as text."""
    return value if isinstance(value, str) else f"{value:g}"


def with_unit(name: str, value: float | str, units: Mapping[str, str]) -> str:
    """A setting with its variable's name and any unit, like `ageing_time 8 h`."""
    return f"{name} {setting_of(value)} {units.get(name, '')}".rstrip()


def variable_header(name: str, units: Mapping[str, str]) -> str:
    """A process variable's name with any unit, like `ageing_time (h)`."""
    return f"{name} ({units[name]})" if name in units else name


def _table_with(
    columns: list[TextColumn], extras: Sequence[TextColumn], width: int
) -> tuple[str, list[str]]:
    """The header and the rows of a table of `columns`, and of those `extras` that still fit."""
    for extra in extras:
        if fits([*columns, extra], width):
            columns = [*columns, extra]
    return table_text(columns, width)
