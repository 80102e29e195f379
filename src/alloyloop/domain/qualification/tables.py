"""A qualification as tables of words, which the terminal and the data sheet both show."""

from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.qualification.fields import ExpectedProperty, Qualification
from alloyloop.domain.text import percent, rough

Rows = list[dict[str, str]]


def data_sheet_tables(found: Qualification) -> dict[str, Rows]:
    """By title, the rows of each table that a qualification has anything for."""
    tables = {
        f"Composition ({found['unit']})": _composition(found),
        "Treatment": _treatment(found),
        "Charge for 100 kg": [
            {"material": name, "kg": rough(kg, 4)} for name, kg in found["charge"].items()
        ],
        "Expected properties": _properties(found),
        "Nearest samples": [
            {
                "sample": one["sample_id"],
                "alloy": one["alloy"],
                "results": one["results"],
                "verdict": ("passed" if one["passed"] else "failed")
                + (", in the window" if one["in_window"] else ""),
            }
            for one in found["nearby"]
        ],
        "Heats to make next": [
            {"alloy": one["alloy"], "for": one["why"], "chance to pass": percent(one["chance"])}
            for one in found["confirmations"]
        ],
    }
    return {title: rows for title, rows in tables.items() if rows}


def _composition(found: Qualification) -> Rows:
    rows = []
    for name, amount in found["aim"].items():
        ends = found["window"].get(name, [0, 0])
        if name == found["balance"]:
            aim = "balance" if amount > 50 else f"{amount:g}, the balance"
            rows.append(_row(found, "element", name, aim, None))
        elif amount or any(ends):
            limits = ends if ends[0] < ends[1] else None
            rows.append(_row(found, "element", name, f"{amount:g}", limits))
    for name, amount in found["tramp_elements"].items():
        rows.append(_row(found, "element", f"{name} (tramp)", f"{rough(amount, 3)} wt%", None))
    return rows


def _treatment(found: Qualification) -> Rows:
    rows = []
    for name, value in found["treatment"].items():
        row = _row(found, "setting", name, setting(value), found["treatment_window"].get(name))
        rows.append(row | {"unit": found["units"][name]})
    return rows


def _row(
    found: Qualification, kind: str, name: str, aim: str, ends: list[float] | None
) -> dict[str, str]:
    low, high = (f"{end:g}" for end in ends) if ends else ("", "")
    scatter = f"±{found['scatter'][name]:g}" if name in found["scatter"] else ""
    return {kind: name, "aim": aim, "min": low, "max": high, "scatter": scatter}


def _properties(found: Qualification) -> Rows:
    rows = [_property(found, one) for one in found["properties"].values()]
    if "phase" in found["chances"]:
        phase = {"property": "phase", "limit": "as wanted"}
        blanks = dict.fromkeys(rows[0] if rows else (), "")
        rows.append(blanks | phase | {"passes": percent(found["chances"]["phase"])})
    return rows


def _property(found: Qualification, one: ExpectedProperty) -> dict[str, str]:
    row = {
        "property": one["title"],
        "median (90% of heats)": one["shown"],
        "limit": one["limit"],
        "passes": "" if one["chance"] is None else percent(one["chance"]),
        f"against {found['incumbent']}": one["incumbent"],
    }
    sizes = one["deviations"]
    parts = (sizes["melting"], sizes["test"], sizes["models"]) if sizes else (0, 0, 0)
    titles = ("melting", "test", "models")
    return row | {t: f"±{rough(x)}" if x > 1e-5 else "" for t, x in zip(titles, parts, strict=True)}
