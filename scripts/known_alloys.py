"""Dilute and engineering alloys with their phases, which the published tables nearly lack.

They are model-labelled from well-known phase diagrams and alloy grades, and were not checked
against a handbook. The shipped phase model is fitted on them, beside the published tables. No
binary system of textbook_phases.csv is among them, since the phase model is scored on that file.
"""

from alloyloop.domain.alloys.composition import Composition, normalised
from alloyloop.domain.alloys.elements import SYMBOLS, has_lattice
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS

MULTI = "multi-phase"

# A solvent with its lattice, then the most of each solute that it dissolves at any temperature, in
# at%. 100 stands for a wide or complete series. "-" is a solvent whose lattice depends on cooling.
SOLUBILITIES = """
Al FCC Ag 23 Cu 2.5 Zn 30 Li 14 Ga 9 Ge 2 Mn .6 Cr .4 Ti .7 V .3 Zr .1 Sc .2 Co 0 Sn 0 Pb 0 Bi 0
Al FCC In 0 Cd .1 Ca 0 Ce 0 La 0 Y 0 Mo .1 W 0 Hf .2 Sb 0 Be .3 Au 0 Ta 0 Er 0
Cu FCC Al 19 Sn 9 Si 11 Be 13 Ga 20 Ge 12 In 11 Mg 7 Ti 8 Cr .9 Cd 2 Sb 6 As 7 P 3.5 Pb .1 Bi 0
Cu FCC Nb .1 Mo .1 Ta 0 Hf .4 Y 0 Mn 100 Au 100 Pd 100 Pt 100 Ir 8 Ru 0 Re 0
Ni FCC Co 100 Mn 40 Pd 100 Pt 100 Mo 27 W 17 V 40 Ta 12 Si 16 Sn 10 Ga 24 Ge 16 Zn 39 Re 17 Ru 34
Ni FCC Rh 100 Ir 100 Be 15 Sb 10 In 9 Zr 1.6 Hf 1.3 Mg .2 Ag 1 Pb 1 Y .1 La .2 B .2 P .3 Bi 0
Fe BCC Si 19 Mo 24 W 14 V 100 Co 100 Ti 10 Nb 1.2 Ta 2.5 Zr .3 Hf .5 Sn 9 Sb 5 P 5 Ge 17 Ga 36
Fe BCC Zn 42 Ag 0 Pb 0 Mg 0 Bi 0 Y 0 B 0 Nd 0 Sm 0 C .1
Co - Cr 38 W 17 Mo 18 V 35 Al 16 Ti 14 Nb 5 Ta 5 Si 16 Zr .2 Hf .5 Ag 0 Au 2.5 Sm 0 Sn 2 B 0
Co - Re 100 Ru 100 Pt 100 Pd 100 Mn 50
Ti - V 100 Mo 100 Ta 100 W 100 Hf 100 Sn 12 Al 20 Fe 22 Cu 13 Co 14 Si 4 B .5 Y 1 Mg 1.6 C 2
Mg HCP Zn 2.4 Li 17 Y 3.7 Gd 4.5 Sn 3.4 Pb 8 In 19 Ag 4 Cd 100 Sc 15 Ca .8 Mn 1 Zr 1 Nd .6 Ce .1
Mg HCP La .1 Si 0 Cu 0 Ni 0 Fe 0 Ti .1 Bi 1 Ga 3 Dy 6 Sr 0 Sb 0 Ge 0 Co 0
Nb BCC Mo 100 Ta 100 V 100 W 100 Cr 24 Re 46 Si 3.5 Fe 7 Co 5.5 Sn 9 Cu 1
Mo BCC Re 42 Ta 100 V 100 Cr 100 Ru 30 Si 3 Al 19 Fe 17 Co 10 Ni 2 Zr 10 Hf 25 Cu 0 Ag 0
W BCC Re 37 Ta 100 V 100 Ni .3 Fe 2.6 Co .9 Ag 0 Zr 3.5 Hf 9 Ru 23
Cr BCC V 100 Al 40 Si 9 Nb 6 Ta 4 Zr .6 Cu .1 Re 50 Hf 1
V BCC Al 45 Ta 100 Si 7 Ni 24 Co 22 Zr 5
Zr - Hf 100 Nb 100 Sn 7 Al 11 Fe 6 Ni 3 Cr 8 Si .3 W 4
Ag FCC Pd 100 Cd 42 Zn 40 Mg 29 Al 20 In 21 Sn 11 Sb 7 Ge 9 Si 0 Pb 3 Bi 2.6 Ni .2 Fe 0 Co 0 Mn 47
Au FCC Pd 100 Si 0 Ge 3 Sn 7 In 13 Al 14 Zn 33 Cd 33 Co 23 Pb .1 Bi 0 Sb 1 Rh 1.6
Pb FCC Sn 28 Sb 6 Bi 22 In 100 Cd 6 Ag .2 Zn .1 Cu 0 Tl 100 Ca .5
Zn HCP Al 2.4 Ag 5 Cd 1.3 Mg .4 Sn .1 Pb 0 Fe 0 Ni 0 Ti 0
Pt FCC Rh 100 Ir 100 Pd 100 Ru 60 Al 14
Gd HCP Y 100 Tb 100 Dy 100 Ho 100 Fe .6 Co 0 Ni 0 Cu 0 Al 0 Ti 0
Y HCP Sc 100 Dy 100 Er 100 Lu 100
"""

# In wt%, as they are usually supplied.
GRADES = {
    "FCC": """
        Fe-18Cr-10Ni Fe-17Cr-12Ni-2.5Mo-1.5Mn Fe-25Cr-20Ni Fe-21Cr-32Ni Fe-20Cr-25Ni-4.5Mo-1.5Cu
        Fe-29Ni-17Co Fe-22Mn-0.6C Fe-30Mn Fe-13Mn-1.2C Fe-21Cr-6Ni-9Mn-0.3N Ni-16Cr-8Fe Ni-30Cr-9Fe
        Ni-22Cr-18Fe-9Mo Ni-16Cr-16Mo-5Fe-4W Ni-22Cr-9Mo-3Nb-3Fe Ni-30Cu-2Fe-1Mn Ni-15Fe-5Mo
        Ni-22Cr-12Co-9Mo-1Al Co-35Ni-20Cr-10Mo Co-20Cr-15W-10Ni Co-22Ni-22Cr-14W Co-40Ni
        Cu-18Ni-20Zn Cu-10Ni-1.5Fe-1Mn Cu-28Zn-1Sn Cu-20Zn-2Al Cu-3Si-1Mn Cu-12Mn-2Ni
        Al-2.5Mg-0.25Cr Al-1Mg-0.5Si Au-12Ag-12Cu Fe-18Cr-9Ni-1.5Mn-0.06C Fe-28Mn-9Al-0.9C
    """,
    "BCC": """
        Fe-17Cr-1Mo Fe-26Cr-1Mo Fe-21Cr-5Al Fe-9Cr-1Mo Fe-2.25Cr-1Mo Fe-3Si-1Al Fe-1.5Mn-0.3Si
        Fe-3Mn Fe-18Ni-8Co-5Mo Fe-13Cr-4Ni Fe-49Co-2V Ti-15Mo Ti-30Mo Ti-25V Ti-50V Ti-70Ta
        Ti-15V-3Cr-3Al-3Sn Ti-13V-11Cr-3Al Ti-35Nb-7Zr-5Ta Ti-12Mo-6Zr-2Fe Ti-15Mo-3Nb-3Al Zr-30Nb
        Zr-50Nb Nb-10Hf-1Ti Nb-10W-2.5Zr Ta-8W-2Hf V-4Cr-4Ti Mo-0.5Ti-0.1Zr Mg-14Li-1Al
    """,
    "HCP": """
        Ti-5Al-2.5Sn Ti-5Al Ti-2Al-2Zr Ti-6Al-2Sn-4Zr Ti-8Sn Ti-30Hf Ti-70Hf Ti-5Ta Ti-1V Zr-1.5Sn
        Zr-30Hf Zr-70Hf Zr-0.5Nb Co-40Re Co-40Ru Mg-3Al-1Zn Mg-2Zn-0.5Zr Mg-4Li-1Al Mg-2Y-1Gd
    """,
    MULTI: """
        Ti-6Al-4V Ti-6Al-2Sn-4Zr-6Mo Ti-33Al-3Cr-5Nb Ti-11Al-42Nb Fe-22Cr-5Ni-3Mo Fe-25Cr-7Ni-4Mo
        Fe-30Cr-3C Fe-6W-5Mo-4Cr-2V-1C Fe-12Cr-2C Fe-27Nd-1B Fe-14Ni-8Al-24Co-3Cu Fe-3C-2Si
        Ni-9Co-6Cr-6W-6Ta-5.6Al-1Ti-3Re Ni-16Cr-8Co-3.5Al-3.5Ti-2.6W-2Mo-2Ta-1Nb
        Ni-12Cr-6Al-4Mo-2Nb Ni-15Co-10Cr-5.5Al-4.7Ti-3Mo Ni-7Cr-4.5Si-3B-3Fe Co-28Cr-4W-1.2C
        Co-28Mo-8Cr-2.5Si Co-4Al-25W Cu-10Al-5Ni-5Fe Cu-10Sn-10Pb Cu-25Zn-6Al-3Mn-3Fe Cu-30W-5Ni
        Al-7Si-0.4Mg Al-9Si-3Cu Al-12Si-1Cu-1Mg-2Ni Al-8Fe-4Ce Al-10Cu-2Ni Al-20Sn-1Cu Mg-5Al-3Ca
        Mg-4Al-4Ce Mg-7Y-3Zn Mg-8Li-1Al Zn-27Al-2Cu W-7Ni-3Fe Mo-3Si-1B Ag-30Cu-25Zn
        Zr-25Cu-4Al-4Ni Nb-17Ti-7Si-2Cr Fe-0.18C-0.75Mn Fe-0.45C-0.75Mn-0.25Si Fe-0.8C-0.7Mn
        Fe-0.4C-1Cr-0.2Mo-0.85Mn Fe-0.4C-1.8Ni-0.8Cr-0.25Mo Fe-1C-1.5Cr Fe-0.16C-1.4Mn-0.4Si
        Fe-0.6C-2Si-0.9Mn Fe-0.38C-5Cr-1.3Mo-1V-1Si Al-0.8Fe-0.7Si Al-1.4Fe-0.4Mn Al-0.6Fe-0.2Cu
        Al-1.2Mn-0.6Fe Al-2.3Cu-1.6Mg-1.1Fe-1Ni Al-4Mg-1.6Fe Al-6Zn-2Mg-0.5Fe-0.6Ni Al-4Mg-1.2Zr
        Ti-6Al-6V-2Sn Ti-4Al-4Mo-2Sn Ti-5Al-2.5Fe Ti-7Al-4Mo Cu-2.3Fe-0.1Zn Cu-3Pb-35Zn
    """,
}


def known_alloys() -> list[tuple[Composition, str]]:
    """Each with its lattice, "-" for a single phase of either lattice, or "multi-phase"."""
    found = [
        (parse_formula(f"{grade} wt%"), phase)
        for phase, grades in GRADES.items()
        for grade in grades.split()
    ]
    for lattice in SOLID_SOLUTIONS:
        own = has_lattice(lattice, SYMBOLS)
        found += [
            ({e: 100.0}, lattice) for e, has in zip(SYMBOLS, own, strict=True) if has and e != "Mn"
        ]
    for solvent, lattice, *rest in map(str.split, SOLUBILITIES.strip().splitlines()):
        for solute, limit in zip(rest[::2], map(float, rest[1::2]), strict=True):
            # Both sides keep clear of the limit, where the phase depends on the treatment.
            inside = [10, 30, 50] if limit == 100 else [0.3 * limit, 0.65 * limit]
            beyond = [max(1.35 * limit, limit + 2.5), max(1.8 * limit, limit + 15)]
            # A percent of a solute that hardly dissolves is a second phase already.
            beyond += [0.6 + 2 * limit] * (limit < 0.7)
            for amounts, phase in ((inside, lattice), (beyond, MULTI)):
                found += [
                    (normalised({solvent: 100 - amount, solute: amount}), phase)
                    for amount in amounts
                    if 0.5 <= amount <= 60
                ]
    return found
