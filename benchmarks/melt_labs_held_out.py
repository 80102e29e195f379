"""The simulated labs that judge the planning of melts. Tune nothing on them.

Their forms differ from those of the tuning labs and from each other. The constants were chosen by
judgement, and they predict no real alloy.
"""

from types import SimpleNamespace

import numpy as np
from melt_labs import MeltLab, arrhenius, hollomon_jaffe, hours, logistic, steps


def _lesser(a: np.ndarray, b: np.ndarray | float) -> np.ndarray:
    """A rounded minimum of positive numbers."""
    return a * b / (a**4 + b**4 + 1e-12) ** 0.25


def _al_zn_mg(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Zones give way to η′ and then η. Only some over-ageing gives the conductivity."""
    solute = _lesser(x.Zn / 2.6, x.Mg * 1.25) + 0.3 * x.Cu
    dissolved = _lesser(solute, 3.6 + 0.035 * (x.solution_temperature - 470))
    melted = logistic((x.solution_temperature - 503 + 7 * x.Cu + 3 * x.Mg) / 3)
    speed = arrhenius(x.ageing_temperature, 140, 105) * (x.Zn / x.Mg / 3) ** 0.8
    age = np.log(speed * x.ageing_time / (8 + 4 * x.Cu))
    zones = 0.55 * np.exp(-(((age + 3) / 2.4) ** 2)) * logistic((150 - x.ageing_temperature) / 10)
    plates = np.exp(-(((age - 0.3) / np.where(age < 0.3, 2.0, 3.0)) ** 2))
    dispersoids = 45 * np.sin(np.pi * np.minimum(x.Zr / 0.28, 1))
    strength = 130 + dispersoids + 240 * np.sqrt(dissolved) * np.hypot(zones, plates)
    strength *= (1 - 0.4 * melted) * (1 - 0.2 * (solute - dissolved))
    conductivity = 41.5 - 2.6 * x.Mg - 0.45 * x.Zn - 0.4 * x.Cu + 12 * logistic((age - 0.8) / 1.1)
    return {"yield_strength": strength, "electrical_conductivity": conductivity}


def _maraging(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Particles grow as t^(1/3), and are first sheared and then bypassed. Austenite reverts."""
    exposure = arrhenius(x.ageing_temperature, 480, 200) * x.ageing_time

    def hardening(radius: np.ndarray) -> np.ndarray:
        return 1.19 * _lesser(np.sqrt(radius), 1 / radius)

    titanium = 640 * np.sqrt(x.Ti + 0.7 * x.Al) * hardening(np.cbrt(exposure / 2.5))
    supersaturation = np.maximum(x.Mo - 3.2 * np.exp(-x.Co / 9), 0.05)
    molybdenum = 330 * np.sqrt(supersaturation) * hardening(np.cbrt(exposure * x.Co / 110))
    martensite_start = 780 - 23 * x.Ni - 32 * x.Mo - 45 * x.Ti - 3 * x.Co
    retained = logistic((95 - martensite_start) / 22)
    reverted = 0.6 * (1 - np.exp(-np.sqrt(exposure / 500) * np.exp((x.Ni - 18) / 3)))
    martensite = (1 - retained) * (1 - reverted)
    strength = 400 + martensite * (180 + 16 * x.Ni + np.hypot(titanium, molybdenum))
    return {"yield_strength": strength}


def _cu_cr_zr(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Precipitation races recrystallisation, which cold work speeds up and Zr holds back."""
    work = x.cold_work / 100
    chromium = _lesser(x.Cr, 0.7 * arrhenius(x.solution_temperature, 1030, 110))
    zirconium = _lesser(x.Zr, 0.16)
    exposure = arrhenius(x.ageing_temperature, 460, 150) * x.ageing_time * (1 + 2 * work)
    formed = exposure**1.2 / (exposure**1.2 + (0.35 / chromium) ** 1.2)
    coarsened = (1 + exposure / (8 + 120 * zirconium + 60 * x.Ti)) ** (-1 / 3)
    drive = arrhenius(x.ageing_temperature, 520, 230) * x.ageing_time * work**2
    deformed = np.exp(-((drive / (0.1 + 14 * zirconium)) ** 1.5))
    precipitates = 135 * np.sqrt((chromium + zirconium) * formed) * coarsened
    hardness = 55 + 50 * x.Mg + 45 * x.Ti + np.hypot(precipitates, 85 * np.sqrt(work) * deformed)
    hardness -= 18 * (x.Cr - chromium) + 16 * logistic((x.solution_temperature - 1010) / 12)
    left = 1 - formed * (1 - 0.08 * arrhenius(x.ageing_temperature, 500, 70))
    resistivity = 1.74 + 4 * chromium * left + 0.8 * x.Zr + 1.6 * x.Mg + 4 * x.Ti + 0.1 * x.Cr
    return {"hardness": hardness, "electrical_conductivity": 172.4 / resistivity}


def _mg_gd_y(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Nucleation has a C curve. Zn takes rare earths into another phase, and hot grains grow."""
    rare_earths = x.Gd + 1.7 * x.Y
    is_sand = x.mould == "sand"
    soluble = 15 + 0.11 * (x.solution_temperature - np.where(is_sand, 515, 500))
    free = np.maximum(_lesser(rare_earths, soluble) - 1.8 * x.Zn, 0.5)
    undercooling = np.maximum(205 + 8 * free - x.ageing_temperature, 1)
    rate = arrhenius(x.ageing_temperature, 225, 120) * np.exp(-((55 / undercooling) ** 2))
    progress = rate * x.ageing_time / 6 * (1 + 0.5 * x.Zn)
    plates = np.tanh(progress) ** 0.6 / (1 + np.log1p(progress / 5) * (0.5 - 0.06 * x.Y))
    precipitates = 14 * free * plates * (1 - np.exp(-undercooling / 45))
    grain = np.where(is_sand, 1.5, 1) * (25 + 160 * np.exp(-x.Zr / 0.18))
    grain *= 1 + arrhenius(x.solution_temperature, 525, 300) / (1 + 2 * x.Zn)
    eutectic = np.maximum(rare_earths - soluble, 0)
    strength = 30 + 280 / np.sqrt(grain) + 3 * free + 22 * np.sqrt(x.Zn) + precipitates
    return {"yield_strength": strength * np.exp(-0.04 * eutectic)}


def _tool_steel(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Carbides dissolve by a solubility product, and return as a secondary peak."""
    formers = 0.06 * x.Mo + 0.03 * x.W + 0.2 * x.V + 0.015 * x.Cr
    product = 0.2 * arrhenius(x.austenitising_temperature, 1030, 150)
    bound = np.maximum((x.C + formers - np.sqrt((x.C - formers) ** 2 + 4 * product)) / 2, 0)
    carbon, free = x.C - bound, formers - bound
    exposure = arrhenius(x.tempering_temperature, 540, 260) * x.tempering_time / 2
    exposure *= np.exp(0.35 * (x.Cr - 4) - 0.5 * x.W - 0.5 * x.V)
    martensite = (250 + 620 * np.sqrt(carbon)) * (1 + exposure / 0.002) ** -0.06
    secondary = 480 * np.sqrt(_lesser(carbon, free)) * exposure**0.5 / (1 + exposure**0.8)
    hardness = 40 + martensite + secondary + 90 * bound
    coarse = np.exp((x.austenitising_temperature - 1090 - 300 * bound) / 45)
    brittle = 1 + 1.2 / (1 + np.log(exposure / 0.3) ** 2 / 2)
    toughness = 130 / (1 + (hardness / 480) ** 4) / brittle / (1 + coarse) / (1 + 9 * bound)
    return {"hardness": hardness, "toughness": toughness * np.exp(-2.5 * abs(carbon - free))}


def _ni_cr_mo_steel(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """The toughest steel that is hard enough. Impurities segregate on a C curve."""
    parameter = hollomon_jaffe(x.tempering_temperature, x.tempering_time)
    hardenability = np.sqrt(x.C) * (1 + 3.3 * x.Mn) * (1 + 2.2 * x.Cr) * (1 + 3 * x.Mo)
    martensite = 1 - np.exp(-hardenability * (1 + 0.36 * x.Ni) / 7)
    resistance = 28 * x.Si + 30 * np.sqrt(x.Cr) + 95 * np.sqrt(x.Mo) + 12 * x.Mn
    tempered = (330 + 900 * x.C) * (9 / parameter) ** 1.35 + resistance * np.tanh(
        (parameter - 8) / 6
    )
    hardness = 230 + (tempered - 230) * (0.5 + 0.5 * martensite)
    segregated = 1 - np.exp(
        -np.sqrt(x.tempering_time * arrhenius(x.tempering_temperature, 500, 160))
    )
    segregated *= (
        logistic((575 - x.tempering_temperature) / 18)
        * (x.Mn + x.Si + 0.15 * x.Ni)
        / (1 + 3 * x.Mo)
    )
    films = 1 / (1 + ((x.tempering_temperature - 290 - 70 * x.Si) / 55) ** 2)
    fresh = logistic((x.tempering_temperature - 715 + 22 * x.Ni + 20 * x.Mn) / 10)
    transition = 0.35 * hardness + 160 * x.C - 235 - 16 * x.Ni + 110 * (1 - martensite)
    transition += 70 * segregated + 75 * films + 90 * fresh + 35 * x.Mo**2 + 8 * x.Cr**2
    shelf = 190 * np.exp(-1.6 * x.C - hardness / 900 - 0.12 * x.Si)
    return {"toughness": 5 + shelf * logistic((-20 - transition) / 35), "hardness": hardness}


LABS = [
    MeltLab(
        "Al-Zn-Mg-Cu",
        "Al",
        {
            "Zn": steps(4, 9, 0.25),
            "Mg": steps(1, 3.2, 0.2),
            "Cu": steps(0, 2.6, 0.2),
            "Zr": steps(0, 0.24, 0.04),
        },
        {
            "solution_temperature": steps(445, 495, 5),
            "ageing_temperature": steps(100, 200, 10),
            "ageing_time": hours(1, 48),
        },
        _al_zn_mg,
        ("yield_strength",),
        {"electrical_conductivity": 38},
        {"ageing_temperature": 3},
    ),
    MeltLab(
        "maraging steel",
        "Fe",
        {
            "Ni": steps(14, 22, 0.5),
            "Co": steps(4, 14, 1),
            "Mo": steps(2, 7, 0.5),
            "Ti": steps(0.2, 1.8, 0.1),
            "Al": steps(0, 0.4, 0.1),
        },
        {"ageing_temperature": steps(400, 600, 10), "ageing_time": hours(0.5, 48)},
        _maraging,
        ("yield_strength",),
    ),
    MeltLab(
        "Cu-Cr-Zr",
        "Cu",
        {
            "Cr": steps(0.2, 1.2, 0.1),
            "Zr": steps(0, 0.3, 0.03),
            "Mg": steps(0, 0.2, 0.04),
            "Ti": steps(0, 0.12, 0.02),
        },
        {
            "solution_temperature": steps(900, 1040, 20),
            "cold_work": steps(0, 90, 15),
            "ageing_temperature": steps(375, 600, 25),
            "ageing_time": hours(0.25, 16),
        },
        _cu_cr_zr,
        ("hardness", "electrical_conductivity"),
    ),
    MeltLab(
        "Mg-Gd-Y",
        "Mg",
        {
            "Gd": steps(4, 14, 0.5),
            "Y": steps(0, 5, 0.5),
            "Zn": steps(0, 2, 0.25),
            "Zr": steps(0, 0.6, 0.1),
        },
        {
            "mould": ("sand", "chill"),
            "solution_temperature": steps(460, 540, 10),
            "ageing_temperature": steps(170, 290, 10),
            "ageing_time": hours(1, 96),
        },
        _mg_gd_y,
        ("yield_strength",),
        furnace_runs={"solution_temperature": 2, "ageing_temperature": 3},
        of_melt=("mould",),
    ),
    MeltLab(
        "tool steel",
        "Fe",
        {
            "C": steps(0.25, 0.65, 0.05),
            "Cr": steps(2.5, 6, 0.5),
            "Mo": steps(0.5, 3.5, 0.25),
            "V": steps(0.2, 1.6, 0.1),
            "W": steps(0, 3, 0.5),
        },
        {
            "austenitising_temperature": steps(960, 1140, 20),
            "tempering_temperature": steps(450, 680, 10),
            "tempering_time": hours(1, 8),
        },
        _tool_steel,
        ("hardness", "toughness"),
    ),
    MeltLab(
        "Ni-Cr-Mo steel",
        "Fe",
        {
            "C": steps(0.2, 0.5, 0.02),
            "Mn": steps(0.3, 1.5, 0.1),
            "Si": steps(0.2, 1.8, 0.2),
            "Ni": steps(0, 4, 0.5),
            "Cr": steps(0.2, 2, 0.2),
            "Mo": steps(0, 1, 0.1),
        },
        {"tempering_temperature": steps(180, 680, 20), "tempering_time": hours(0.5, 8)},
        _ni_cr_mo_steel,
        ("toughness",),
        {"hardness": 400},
    ),
]
