"""A qualification as tables of words, which the terminal and the data sheet both show."""

from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.qualification.fields import ExpectedProperty, NearbySample, Qualification
from alloyloop.domain.text import percent, rough

Rows = list[dict[str, str]]


def data_sheet_tables(qualification: Qualification) -> dict[str, Rows]:
    """The tables of a qualification's data sheet, by title, without the empty ones.

    Each table is a list of rows, and each row gives the text of its cells by column header.
    """
    tables = {
        f"Composition ({qualification['unit']})": _composition(qualification),
        "Treatment": _treatment(qualification),
        "Charge for 100 kg": [
            {"material": name, "kg": rough(kg, 4)} for name, kg in qualification["charge"].items()
        ],
        "Expected properties": _properties(qualification),
        "Nearest samples": [
            {
                "sample": sample["sample_id"],
                "alloy": sample["alloy"],
                "results": sample["results"],
                "verdict": _sample_verdict(sample),
            }
            for sample in qualification["nearby"]
        ],
        "Heats to make next": [
            {"alloy": heat["alloy"], "for": heat["why"], "chance to pass": percent(heat["chance"])}
            for heat in qualification["confirmations"]
        ],
    }
    return {title: rows for title, rows in tables.items() if rows}


def _sample_verdict(sample: NearbySample) -> str:
    """The text `passed` or `failed`, followed by `, in the window` if the sample lies in it."""
    verdict = "passed" if sample["passed"] else "failed"
    return f"{verdict}, in the window" if sample["in_window"] else verdict


def _composition(qualification: Qualification) -> Rows:
    """The rows of the composition table: each element of the aim, and then the tramp elements."""
    rows = []
    for name, amount in qualification["aim"].items():
        ends = qualification["window"].get(name, [0, 0])
        if name == qualification["balance"]:
            aim = "balance" if amount > 50 else f"{amount:g}, the balance"
            rows.append(_row(qualification, "element", name, aim, None))
        elif amount or any(ends):
            limits = ends if ends[0] < ends[1] else None
            rows.append(_row(qualification, "element", name, f"{amount:g}", limits))
    for name, amount in qualification["tramp_elements"].items():
        rows.append(_row(qualification, "element", f"{name} (tramp)", f"{rough(amount)} wt%", None))
    return rows


def _treatment(qualification: Qualification) -> Rows:
    """The rows of the treatment table, one for each process setting of the aim."""
    rows = []
    for name, value in qualification["treatment"].items():
        row = _row(
            qualification,
            "setting",
            name,
            setting(value),
            qualification["treatment_window"].get(name),
        )
        rows.append(row | {"unit": qualification["units"][name]})
    return rows


def _row(
    qualification: Qualification, kind: str, name: str, aim: str, ends: list[float] | None
) -> dict[str, str]:
    """The table row of one element or setting, with its aim, its window and its scatter.

    `kind` is the header of the column that holds `name`.
    """
    low, high = (f"{end:g}" for end in ends) if ends else ("", "")
    scatter = f"±{qualification['scatter'][name]:g}" if name in qualification["scatter"] else ""
    return {kind: name, "aim": aim, "min": low, "max": high, "scatter": scatter}


def _properties(qualification: Qualification) -> Rows:
    """The rows of the table of expected properties, with one for the phase if one is wanted."""
    rows = [_property(qualification, expected) for expected in qualification["properties"].values()]
    if "phase" in qualification["chances"]:
        phase = {"property": "phase", "limit": "as wanted"}
        blanks = dict.fromkeys(rows[0] if rows else (), "")
        rows.append(blanks | phase | {"passes": percent(qualification["chances"]["phase"])})
    return rows


def _property(qualification: Qualification, expected: ExpectedProperty) -> dict[str, str]:
    """The row of one property, with its range, limit, pass rate and standard deviations."""
    row = {
        "property": expected["title"],
        "median (90% of heats)": expected["shown"],
        "limit": expected["limit"],
        "passes": "" if expected["chance"] is None else percent(expected["chance"]),
        f"against {qualification['incumbent']}": expected["incumbent"],
    }
    deviations = expected["deviations"]
    for cause in ("melting", "test", "models"):
        deviation = deviations[cause] if deviations else 0
        row[cause] = f"±{rough(deviation)}" if deviation > 1e-5 else ""
    return row
