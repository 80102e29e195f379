"""Tables in the styles that the alloy fields publish. Every value is invented, from a seed."""

import csv
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random


@dataclass
class Style:
    rows: Callable[[Random], list[list]]
    objective: str
    options: dict = field(default_factory=dict)
    """What `Campaign.create` needs besides the table and the objective."""
    bad_rows: int = 0

    def text(self) -> str:
        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(self.rows(Random(0)))
        return out.getvalue()


def drawn(rng, ranges, digits=2):
    return [round(rng.uniform(*span), digits + (span[1] < 0.1)) for span in ranges]


def noisy(rng, value):
    return round(value * rng.gauss(1, 0.03), 1)


def heat_resistant_steels(rng):
    """No iron column; each heat is tested at several temperatures; one stray stainless heat."""
    header = " C, Si, Mn, P, S, Ni, Cr, Mo, N,Ceq, Temperature (°C), Tensile Strength (MPa)"
    rows = [["Alloy code", *header.split(",")]]
    ranges = [(0.09, 0.34), (0.18, 0.5), (0.4, 1.5), (0.006, 0.03), (0.003, 0.02), (0, 0.6)]
    for heat in range(40):
        x = drawn(rng, [*ranges, (0, 1.3), (0, 1.3), (0.003, 0.014)])
        x[6] = 18.2 if heat == 7 else x[6]
        for hot in (100, 27, 300, 500):
            strength = noisy(rng, 380 + 700 * x[0] + 120 * x[7] - 0.3 * hot)
            rows.append([f"M{heat}", *x, round(x[0] + x[2] / 6, 2), hot, strength])
    return rows


def maraging_steels(rng):
    """A formula in atomic fractions beside lower-case columns in wt%."""
    masses = {"C": 12.011, "Ni": 58.693, "Co": 58.933, "Mo": 95.95, "Ti": 47.867, "Fe": 55.845}
    rows = [["formula", "c", "ni", "co", "mo", "ti", "yield strength"]]
    for _ in range(50):
        x = drawn(rng, [(0.001, 0.03), (15, 19), (7, 13), (3, 5.5), (0.1, 1.6)])
        moles = [w / mass for w, mass in zip([*x, 100 - sum(x)], masses.values(), strict=True)]
        formula = "".join(f"{n}{m / sum(moles):.3g}" for n, m in zip(masses, moles, strict=True))
        rows.append([formula, *x, noisy(rng, 900 + 45 * x[2] + 400 * x[4])])
    return rows


def superalloys(rng):
    """Two header rows under a title, `Bal.`, traces, and notes jotted down to the right."""
    rows = [
        ["Table S1. Cast alloys"],
        [
            "Alloy",
            "Composition (wt.%)",
            *[""] * 9,
            "Solution",
            "",
            "Ageing",
            "",
            "Life (h)",
            "",
            "",
        ],
        [
            "",
            *["Ni", "Cr", "Co", "W", "Al", "Ti", "Ta", "C", "B", "S"],
            *["T (°C)", "time (h)"] * 2,
            "",
            "",
            "",
        ],
    ]
    for n in range(45):
        al = round(rng.uniform(2, 6), 1)
        x = [*drawn(rng, [(7, 18), (5, 14), (2, 9)], 1), al, round(6.8 - al + rng.random(), 1)]
        x += [rng.choice(["-", 2, 3.5]), *drawn(rng, [(0.05, 0.17), (0.005, 0.02)]), "<0.001"]
        solution = rng.randrange(1080, 1260, 10)
        heat = [solution, rng.choice([2, 4]), solution - rng.randrange(150, 400, 10), 20]
        life = noisy(rng, 20 * al + 12 * x[2] - 2 * x[0] + 60)
        rows.append([f"K{n}", "Bal.", *x, *heat, life, "", "check" * (n == 3)])
    return rows


def aluminium_alloys(rng):
    """Mass fractions of three series, an unnamed index, and routes in words."""
    rows = [["", "Processing", "Al", "Cu", "Mg", "Si", "Zn", "Fe", "Sc", "Yield Strength (MPa)"]]
    series = [
        [(3.5, 5), (0.3, 1.6), (0, 0.3), (0, 0.1)],
        [(0, 0.3), (0.3, 0.6), (6, 11), (0, 0.1)],
        [(1, 2.3), (1.8, 2.8), (0, 0.2), (5, 8)],
    ]
    routes = {"Solutionised + peak aged": 150, "Naturally aged": 60, "No Processing": 0}
    for n in range(90):
        x = [*drawn(rng, [*series[n % 3], (0.05, 0.4)]), 0.2 * (n == 11)]
        route = rng.choice(list(routes))
        shares = [round(amount / 100, 5) for amount in (100 - sum(x), *x)]
        rows.append([n, route, *shares, noisy(rng, 90 + 30 * x[0] + 35 * x[3] + routes[route])])
    return rows


def magnesium_alloys(rng):
    """Names that are no ids, a treatment in many spellings, and rows that do not add up."""
    rows = [["Sample", "Condition", "Mg", "Al", "Zn", "Mn", "Gd", "Y", "Zr", "UTS"]]
    routes = ["Extruded"] * 12 + ["extruded", "As-cast", "Cast + T6", "ECAP, 4 passes"]
    routes += [f"Extrusion ({hot} C)" for hot in range(250, 400, 10)]
    for n in range(120):
        az = [*drawn(rng, [(2, 9), (0.5, 1.2), (0.1, 0.4)], 1), 0, 0, 0]
        x = az if n % 2 else [0, rng.choice([0, 1, 2]), 0, *drawn(rng, [(4, 12), (1, 4)], 1), 0.5]
        rest = round(100 - sum(x) - 4 * (n in (20, 75)), 1)
        strength = noisy(rng, 220 + 9 * x[0] + 12 * x[3])
        rows.append(["AZ" if n % 2 else "GW", rng.choice(routes), rest, *x, strength])
    return rows


def titanium_alloys(rng):
    """Hyphenated names with no unit, under a header of the paper's own."""
    rows = [["Material", "Heat treatment", "E (GPa)", "Ref."]]
    for n in range(40):
        nb, zr, sn = rng.randrange(13, 40), rng.choice([0, 4, 7, 13]), rng.choice([0, 0, 2, 8])
        name = f"Ti–{nb}Nb" + f"–{zr}Zr" * bool(zr) + f"–{sn}Sn" * bool(sn)
        modulus = f"{noisy(rng, 55 + abs(nb + 2 * sn - 34))} ± 2"
        rows.append([name, rng.choice(["ST", "STA"]), modulus, f"[{n // 3}]"])
    return [*rows, ["CP Ti (grade 2)", "ST", 103, "[20]"]]


def copper_alloys(rng):
    """`Ni / wt.%`, an ageing curve for each alloy, and 0 for a step that was skipped."""
    elements = [f"{name} / wt.%" for name in ("Cu", "Ni", "Si", "Cr", "Mg")]
    rows = [["No.", *elements, "Cold rolling (%)", "Aging temp. (K)", "Time (h)", "HV"]]
    for _ in range(14):
        x, rolled = drawn(rng, [(1.5, 6), (0.4, 1.4), (0, 0.4), (0, 0.15)]), rng.choice([0, 50, 80])
        for hot, hours in [(0, 0), *((rng.choice([673, 723, 773]), t) for t in (0.5, 2, 8))]:
            hardness = noisy(rng, 90 + rolled / 2 + bool(hot) * (25 * x[0] - abs(hot - 723) / 2))
            rows.append([len(rows), round(100 - sum(x), 2), *x, rolled, hot, hours, hardness])
    return rows


def metallic_glasses(rng):
    """Nested brackets, two families, and temperatures headed like elements."""
    rows = [["Alloys", "Tg", "Tx", "Tl", "Dmax (mm)"]]
    for n in range(70):
        co, b, nb = rng.choice([0.1, 0.2, 0.3]), rng.randrange(14, 22), rng.randrange(2, 6)
        iron = f"{{[Fe{1 - co:g}Co{co}]{96 - b}B{b}Si4}}{100 - nb}Nb{nb}"
        cu, al = rng.randrange(15, 36), rng.randrange(7, 15)
        zirconium = f"Zr{90 - cu - al}Cu{cu}Ni10Al{al}"
        size = noisy(rng, 2 + nb / 2 if n % 4 else 14 - abs(al - 10))
        rows.append(
            [
                iron if n % 4 else zirconium,
                *drawn(rng, [(650, 830), (840, 890), (1100, 1400)], 0),
                size,
            ]
        )
    return rows


def solders(rng):
    """Names as the trade writes them."""
    rows = [["Solder alloy", "Strain rate (1/s)", "UTS (MPa)"]]
    for _ in range(24):
        ag, cu, bi = rng.choice([0.3, 1, 2, 3, 3.8]), rng.choice([0.5, 0.7]), rng.randrange(5)
        name = f"Sn-{ag}Ag-{cu}Cu-{bi}Bi" if bi else f"{100 - ag - cu:g}Sn-{ag}Ag-{cu}Cu"
        rows.append([name, "1×10^-3", noisy(rng, 28 + 4 * ag + 8 * bi)])
        rows += [[name, "1.0E-2", noisy(rng, 36 + 4 * ag + 8 * bi)]] * (bi == 2)
    return rows


def shape_memory_alloys(rng):
    """As and Af beside the elements. Titanium and hafnium together stay near 50 at%."""
    rows = [["Ni", "Ti", "Hf", "Cu", "Pd", "Ms", "Mf", "As", "Af"]]
    for _ in range(60):
        site = round(rng.uniform(49, 50.6), 1)
        hf, cu, pd = rng.choice([0, 0, 10, 15, 20]), rng.choice([0, 0, 2, 5]), rng.choice([0, 0, 4])
        start = round(40 + 8 * hf + 60 * (site - 50) + rng.gauss(0, 5))
        x = [round(100 - site - cu - pd, 1), round(site - hf, 1), hf, cu, pd]
        rows.append([*x, start, start - 20, start + 15, start + 35])
    return rows


def thin_film_library(rng):
    """Positions on the wafer, and compositions that are measured to many digits."""
    rows = [["Point", "x", "y", "Co", "Fe", "Ta", "Resistivity (Ohm m)"]]
    for n in range(100):
        x, y = 4.5 * (n % 10), 4.5 * (n // 10)
        co, ta = 15 + x + rng.random(), 5 + 0.7 * y + rng.random()
        shares = [round(amount, 3) for amount in (co, 100 - co - ta, ta)]
        rows.append([n + 1, x, y, *shares, f"{noisy(rng, 40 + 4 * ta) * 1e-8:.2E}"])
    return rows


def high_entropy_alloys(rng):
    """Two families from the literature, with phases, and ratios beside the formulas."""
    rows = [["System", "Composition", "Al", "Co", "Cr", "Phases", "Synthesis route", "HV"]]
    for n in range(80):
        al, co, more = (
            rng.randrange(0, 16) / 10,
            rng.choice([0.5, 1, 1.5]),
            rng.choice(["", "Mn", "Cu"]),
        )
        phase = (
            "FCC" if al < 0.6 else "FCC + BCC" if al < 1 else rng.choice(["BCC+B2", "dendrites"])
        )
        row = ["Al-Co-Cr-Fe-Ni", f"Al{al}Co{co}CrFeNi{more}", al, co, 1, phase]
        if n % 4 == 0:
            row = ["Hf-Nb-Ta-Ti-Zr", f"Hf{co}NbTaTiZr{al}", 0, 0, 0, "BCC"]
        rows.append([*row, rng.choice(["AC", "AC", "SPS", "Other"]), noisy(rng, 150 + 250 * al)])
    return [*rows, ["Co-Cr-Fe-Ni", "CoCrFeNiMox", 0, 1, 1, "FCC", "AC", 200]]


def specified_grades(rng):
    """The limits of each element, as standards give them."""
    names = [f"{n} ({end}.)" for n in ("C", "Mn", "Cr", "Ni") for end in ("min", "max")]
    rows = [["Grade", *names, "Hardness (HB)"]]
    for n in range(30):
        x = drawn(rng, [(0.1, 0.5), (0.4, 0.9), (0.3, 1.4), (0.1, 1.8)])
        limits = [round(amount * end, 2) for amount in x for end in (0.9, 1.1)]
        rows.append([f"G{n}", *limits, noisy(rng, 110 + 300 * x[0] + 30 * x[2])])
    return rows


def creep_tests(rng):
    """Elements spelt out, and hardly two tests under the same stress."""
    names = [f"{name} (wt%)" for name in ("Carbon", "Chromium", "Tungsten", "Nitrogen")]
    rows = [["ID", *names, "Tempering temperature (C)", "Stress (MPa)", "Rupture time (h)"]]
    for heat in range(20):
        x = drawn(rng, [(0.08, 0.14), (8, 12), (0, 3), (0.03, 0.07)])
        for stress in rng.sample(range(80, 260, 2), 4):
            life = round(noisy(rng, 3e5 * (1 + x[2]) / stress))
            rows.append([heat, *x, 730 + 10 * (heat % 5), stress, f"{life:,}"])
    return rows


IRON = {"unit": "wt%", "balance": "Fe"}
STYLES = {
    style.rows.__name__: style
    for style in (
        Style(heat_resistant_steels, "Tensile Strength", IRON),
        Style(maraging_steels, "yield strength", {"unit": "wt%"}),
        Style(superalloys, "Life"),
        Style(aluminium_alloys, "Yield Strength", {"unit": "wt%"}),
        Style(magnesium_alloys, "UTS", {"unit": "wt%"}, bad_rows=2),
        Style(titanium_alloys, "E", {"unit": "wt%"}, bad_rows=1),
        Style(copper_alloys, "HV"),
        Style(metallic_glasses, "Dmax"),
        Style(solders, "UTS", {"unit": "wt%"}),
        Style(shape_memory_alloys, "Ms"),
        Style(thin_film_library, "Resistivity"),
        Style(high_entropy_alloys, "HV", bad_rows=1),
        Style(specified_grades, "Hardness", IRON),
        Style(creep_tests, "Rupture time", {"balance": "Fe"}),
    )
}
