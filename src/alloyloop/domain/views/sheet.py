"""The batch sheet: what to weigh out, with blanks for the results."""

from collections.abc import Sequence

from alloyloop.domain.alloys.composition import Unit, weight_percent
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder, is_to_be_weighed
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, cell_text, fold, listed
from alloyloop.domain.views.amounts import amount_cells, amount_headers, scatter_headers
from alloyloop.domain.views.weigh_out import Charge, charge_name, charges, totals

TableRow = dict[str, Cell | None]
"""One row of a table: its cells by header."""

MELT_ID = "melt_id"
TOTAL = "total"
"""The word that stands in place of an id in the last row of a weigh-out."""
WEIGHING = "weighing"
"""The header of the column that says why a row is hard or impossible to weigh out."""
TRAMPS = "tramp_elements"
"""The header of the column of the elements that the ingot will carry besides its aim."""
BATCH_TOTALS = "batch_totals"
IMPLAUSIBLE = "implausible"
LEGEND = "column_units"
"""The header of the column that gives the other columns' units and levels.

The other headers have no units, because a program may look for bare column names.
"""


def derived_headers(spec: Spec) -> set[str]:
    """The headers that alloyloop writes and that hold no results, such as `formula` or `Cr_g`."""
    by_weight = (f"{name}_wt%" for name in spec.space.elements)
    return {
        "formula",
        *map(to_make_header, Unit),
        IMPLAUSIBLE,
        WEIGHING,
        TRAMPS,
        BATCH_TOTALS,
        LEGEND,
        *_gram_headers(spec).values(),
        *by_weight,
        *scatter_headers(spec.space),
    }


def to_make_header(unit: Unit) -> str:
    """The header of the alloy's column on a weigh-out, like `to make (wt%)`."""
    return f"to make ({unit})"


def order_headers(spec: Spec) -> list[str]:
    """The headers of the sheet's columns that say what to make, and how to treat and test it."""
    variables = (variable.name for variable in spec.process)
    alloy = amount_headers(spec.space) if spec.weighs_out else ["formula"]
    return [*alloy, *variables, *_test_conditions(spec, spec.awaited)]


def result_headers(spec: Spec) -> list[str]:
    """The headers of the sheet's blank columns, which the lab fills in."""
    return [*spec.awaited, "status", "notes"]


def _test_conditions(spec: Spec, names: Sequence[str]) -> dict[str, float | str]:
    """By header, the test conditions in the `where` of each property in `names`.

    A condition is left out if it is a process variable, or if two properties ask for different
    values of it, since one row cannot hold both.
    """
    asked = [pair for n, prop in spec.measured.items() if n in names for pair in prop.where.items()]
    varied = {
        fold(title) for variable in spec.process for title in (variable.name, variable.column or "")
    }
    varied |= {fold(title) for title, setting in asked if dict(asked)[title] != setting}
    return {title: setting for title, setting in asked if fold(title) not in varied}


def batch_sheet(spec: Spec, samples: Sequence[Sample]) -> tuple[list[str], list[TableRow]]:
    """The header and the rows of the batch sheet, with one row for each sample.

    The grams of the whole batch stand in the first row, under `batch_totals`. Of the coupons of a
    melt, only the one for which it is cast has grams.
    """
    space, conditions = spec.space, _test_conditions(spec, spec.awaited)
    weighed = [sample for sample in samples if is_to_be_weighed(sample)]
    batch, rows = charges(spec, weighed), []
    by_sample = {sample.id: charge for sample, charge in zip(weighed, batch, strict=True)}
    has_melts = any(isinstance(sample, CouponOrder) for sample in samples)
    ids = ["sample_id", MELT_ID] if has_melts else ["sample_id"]
    for sample in samples:
        weights, charge = weight_percent(sample.composition), by_sample.get(sample.id, Charge({}))
        row: TableRow = dict(zip(ids, (sample.id, sample.melt), strict=False))
        row |= amount_cells(space, sample.composition)
        row |= {variable.name: sample.treatment.get(variable.name) for variable in spec.process}
        row |= {title: setting for title, setting in conditions.items() if title not in row}
        row |= dict.fromkeys(result_headers(spec))
        row |= {"formula": space.formula(sample.composition)} | _grams(spec, charge)
        if not space.by_weight:
            row |= {f"{name}_wt%": round(weights.get(name, 0.0), 4) for name in space.elements}
        remarks = {TRAMPS: _tramps(charge), WEIGHING: charge.remark or None}
        row |= {title: remarks[title] for title in _remark_headers(batch)}
        rows.append(row | {BATCH_TOTALS: None})
    if not spec.weighs_out:
        header = [*ids, *order_headers(spec), *result_headers(spec)]
        return _with_legend(spec, header, [{title: row[title] for title in header} for row in rows])
    if rows:
        sums = " + ".join(f"{name} {cell_text(grams)} g" for name, grams in totals(batch).items())
        rows[0][BATCH_TOTALS] = f"{sums} {_unweighed_note(weighed, batch)}".strip()
    header = [*ids, *order_headers(spec), *result_headers(spec), "formula"]
    header += [*_gram_headers(spec).values(), *(f"{name}_wt%" for name in space.elements)]
    header += [*_remark_headers(batch), BATCH_TOTALS]
    return _with_legend(spec, list(dict.fromkeys(header)), rows)


def order_sheet(
    spec: Spec, samples: Sequence[Sample], lab_ids: Sequence[str]
) -> tuple[list[str], list[TableRow]]:
    """The header and the rows of the sheet that orders a test of existing samples.

    It has no status column, because a specimen that breaks early is not a failed alloy.
    """
    blanks, rows = samples[0].awaited, []
    for sample, name in zip(samples, lab_ids, strict=True):
        row: TableRow = {"sample_id": sample.id, **({"lab_id": name} if any(lab_ids) else {})}
        if spec.melts or any(other.melt for other in samples):
            row[MELT_ID] = sample.melt or sample.id
        row |= amount_cells(spec.space, sample.composition)
        row |= {variable.name: sample.treatment.get(variable.name) for variable in spec.process}
        row |= {k: v for k, v in _test_conditions(spec, blanks).items() if k not in row}
        row |= dict.fromkeys([*blanks, "notes"])
        rows.append(row | {"formula": spec.space.formula(sample.composition)})
    return _with_legend(spec, list(rows[0]), rows)


def _with_legend(
    spec: Spec, header: list[str], rows: list[TableRow]
) -> tuple[list[str], list[TableRow]]:
    """The header and the rows, with a last column whose first cell gives units and levels."""
    units = {variable.name: variable.unit for variable in spec.process}
    units |= {name: prop.stated_unit for name, prop in spec.measured.items()}
    hints = {name: f"{name} in {unit}" for name, unit in units.items() if unit}
    for name, prop in spec.measured.items():
        if prop.levels:
            hints[name] = f"{name}: write {' or '.join(prop.level_names)}"
    legend = ", ".join(hints[name] for name in header if name in hints)
    if not legend:
        return header, rows
    return [*header, LEGEND], [row | {LEGEND: None if n else legend} for n, row in enumerate(rows)]


def weigh_out_table(
    spec: Spec, samples: Sequence[Sample], key: str = "sample_id"
) -> tuple[list[str], list[TableRow]]:
    """The header and the rows of the grams to weigh for each sample, with a last row of totals."""
    batch, alloy = charges(spec, samples), to_make_header(spec.space.shown_unit)
    sums = totals(batch)
    used = {title: sums[name] for name, title in _gram_headers(spec).items() if name in sums}
    rows: list[TableRow] = [
        {key: charge_name(sample), alloy: spec.space.formula(sample.composition)}
        | _grams(spec, charge)
        | {TRAMPS: _tramps(charge), WEIGHING: charge.remark}
        for sample, charge in zip(samples, batch, strict=True)
    ]
    rows.append({key: TOTAL, WEIGHING: _unweighed_note(samples, batch), **used})
    return [key, alloy, *used, *_remark_headers(batch)], rows


def _gram_headers(spec: Spec) -> dict[str, str]:
    """By pure element and feedstock, the header of its column of grams."""
    return {name: f"{name}_g" for name in (*spec.space.elements, *spec.sheet.feedstock)}


def _grams(spec: Spec, charge: Charge) -> TableRow:
    """By header, the grams of each material. All are blank if the charge cannot be made."""
    absent = 0.0 if charge.grams else None
    return {title: charge.grams.get(name, absent) for name, title in _gram_headers(spec).items()}


def _tramps(charge: Charge) -> str | None:
    """The tramp elements of a charge, largest first, like `Fe 0.4 wt% + Pb 0.01 wt%`."""
    ranked = sorted(charge.tramps.items(), key=lambda pair: -pair[1])
    return " + ".join(f"{name} {cell_text(float(f'{x:.3g}'))} wt%" for name, x in ranked) or None


def _remark_headers(batch: Sequence[Charge]) -> list[str]:
    """The headers `tramp_elements` and `weighing`, each only if some charge has a text for it."""
    used = {
        TRAMPS: any(charge.tramps for charge in batch),
        WEIGHING: any(charge.remark for charge in batch),
    }
    return [title for title, is_used in used.items() if is_used]


def _unweighed_note(samples: Sequence[Sample], batch: Sequence[Charge]) -> str:
    """A note on the samples that the totals leave out, like `without A-001-03`. It may be empty."""
    ids = [
        charge_name(sample)
        for sample, charge in zip(samples, batch, strict=True)
        if not charge.grams
    ]
    return f"without {listed(ids)}" if ids else ""
