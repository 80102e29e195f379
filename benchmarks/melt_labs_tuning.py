"""The simulated labs on which the planning of melts may be tuned.

The forms are those of textbooks, and the constants were chosen by judgement. They predict no real
alloy. Precipitates form by Avrami's law and coarsen on a curve of Shercliff and Ashby's kind.
"""

from types import SimpleNamespace

import numpy as np
from melt_labs import MeltLab, arrhenius, hollomon_jaffe, hours, logistic, steps


def _formed(progress: np.ndarray) -> np.ndarray:
    return 1 - np.exp(-3 * progress)


def _ageing_curve(progress: np.ndarray) -> np.ndarray:
    """About 1 at the peak, where `progress` is about 1."""
    return np.sqrt(_formed(progress)) * 2 * progress ** (1 / 3) / (1 + progress ** (2 / 3))


def _al_mg_si(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Mn binds Si, Cu speeds ageing up, and a rich alloy melts before it has dissolved."""
    silicon = np.maximum(x.Si - 0.3 * x.Mn - 0.05, 0.02)
    compound = np.minimum(x.Mg / 0.55, silicon / 0.45)
    dissolved = np.minimum(compound, 1.7 * arrhenius(x.solution_temperature, 560, 55))
    solidus = 600 - 35 * x.Cu - 22 * x.Si - 10 * x.Mg
    unmelted = 1 - 0.45 * logistic((x.solution_temperature - solidus) / 4)
    fraction = np.maximum(
        dissolved + 0.35 * x.Cu - 0.3 * arrhenius(x.ageing_temperature, 200, 30), 0
    )
    rate = arrhenius(x.ageing_temperature, 175, 125) * (0.4 + x.Cu + 0.6 * silicon / x.Mg)
    precipitates = 235 * np.sqrt(fraction) * _ageing_curve(rate * x.ageing_time / 9)
    coarse = 1 - 0.18 * (compound - dissolved) - 0.3 * x.Mn**2
    matrix = 45 + 18 * x.Mg + 20 * x.Cu + 70 * x.Mn
    return {"yield_strength": (matrix + coarse * precipitates) * unmelted}


def _cu_ni_si(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """What does not precipitate as Ni2Si stays in solution, and scatters electrons."""
    strain = -np.log(1 - x.cold_work / 100)
    rate = arrhenius(x.ageing_temperature, 450, 170) * (1 + 1.5 * strain) / (1 + 3 * x.Cr)
    progress = rate * x.ageing_time * x.Ni / 10
    soluble = 0.35 * arrhenius(x.ageing_temperature, 500, 50)
    nickel = np.maximum(np.minimum(np.minimum(x.Ni, 4.2 * x.Si), 4) - soluble, 0)
    formed = nickel * (1 - np.exp(-2 * np.sqrt(progress)))
    recovered = 1 / (1 + (progress / (6 + 60 * x.Mg)) ** 0.8)
    hardness = 65 + 40 * x.Mg + 55 * np.sqrt(strain) * recovered
    hardness += 85 * np.sqrt(nickel) * _ageing_curve(progress) * (1 - 0.5 * (x.Cr - 0.2) ** 2)
    resistivity = 1.85 + 1.1 * (x.Ni - formed) + 3.5 * (x.Si - formed / 4.2) + 0.05 * strain
    resistivity += 1.6 * x.Mg + 0.5 * x.Cr + 0.12 * formed
    return {"hardness": hardness, "electrical_conductivity": 172.4 / resistivity}


def _mg_zn_ca(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """A chill mould keeps more Zn in solution. Ca refines the precipitates until it binds Zn."""
    is_chilled = x.mould == "chill"
    zinc = np.minimum(x.Zn, np.where(is_chilled, 6, 4.5)) - 3 * np.maximum(x.Ca - 0.3, 0)
    fraction = np.maximum(zinc - 1.6 * arrhenius(x.ageing_temperature, 180, 25), 0)
    refined = 1 + 0.5 * (1 - np.exp(-x.Ca / 0.15))
    rate = arrhenius(x.ageing_temperature, 170, 95) * (x.Zn / 5) ** 2 / refined**2
    precipitates = 13 * refined * np.sqrt(fraction) * _ageing_curve(rate * x.ageing_time / 10)
    grains = np.where(is_chilled, 6, 3) + 22 * x.Mn * np.exp(-x.Mn / 0.7)
    return {"hardness": 36 + 2 * zinc + grains + precipitates - 1.5 * np.maximum(x.Zn - zinc, 0)}


def _cr_mo_v_steel(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Martensite softens, alloy carbides harden it again, and two ranges embrittle it."""
    parameter = hollomon_jaffe(x.tempering_temperature, x.tempering_time)
    vanadium = np.minimum(x.V, 0.045 / x.C * arrhenius(x.austenitising_temperature, 950, 130))
    softened = logistic((parameter - 14 - 0.9 * x.Si - 0.35 * x.Cr) / 2.2)
    carbides = (600 * np.sqrt(x.Mo) + 1200 * np.sqrt(vanadium)) * np.sqrt(x.C) / (1 + 0.15 * x.Cr)
    peak = np.exp(-(((parameter - 17.6 + 0.3 * x.Cr) / 1.4) ** 2))
    strength = 380 + (700 + 2000 * x.C) * (1 - softened) + carbides * peak + 40 * x.Cr
    grain_growth = logistic((x.austenitising_temperature - 970 - 250 * x.V) / 25)
    low = 0.6 * np.exp(-(((parameter - 12 - 1.2 * x.Si) / 1.3) ** 2))
    high = 0.5 * np.exp(-(((parameter - 15.8) / 1.1) ** 2)) * (0.4 + 0.3 * x.Cr) / (1 + 2 * x.Mo)
    toughness = 330 * np.exp(-strength / 1100 - 1.8 * x.C - 0.2 * x.Si - 0.25 * x.Mo)
    toughness *= (1 - low) * (1 - high) * (1 - 0.5 * grain_growth) / (1 + 2 * (x.V - vanadium))
    return {"yield_strength": strength, "toughness": toughness}


LABS = [
    MeltLab(
        "Al-Mg-Si",
        "Al",
        {
            "Mg": steps(0.3, 1.5, 0.1),
            "Si": steps(0.3, 1.5, 0.1),
            "Cu": steps(0, 1, 0.1),
            "Mn": steps(0, 0.8, 0.1),
        },
        {
            "solution_temperature": steps(490, 580, 10),
            "ageing_temperature": steps(130, 240, 10),
            "ageing_time": hours(0.5, 48),
        },
        _al_mg_si,
        ("yield_strength",),
        furnace_runs={"ageing_temperature": 3},
    ),
    MeltLab(
        "Cu-Ni-Si",
        "Cu",
        {
            "Ni": steps(1, 5, 0.25),
            "Si": steps(0.2, 1.4, 0.1),
            "Cr": steps(0, 0.6, 0.1),
            "Mg": steps(0, 0.3, 0.05),
        },
        {
            "cold_work": steps(0, 80, 20),
            "ageing_temperature": steps(350, 600, 25),
            "ageing_time": hours(0.25, 24),
        },
        _cu_ni_si,
        ("hardness", "electrical_conductivity"),
    ),
    MeltLab(
        "Mg-Zn-Ca",
        "Mg",
        {"Zn": steps(2, 9, 0.5), "Ca": steps(0, 1, 0.1), "Mn": steps(0, 1.6, 0.2)},
        {
            "mould": ("sand", "chill"),
            "ageing_temperature": steps(120, 250, 10),
            "ageing_time": hours(1, 96),
        },
        _mg_zn_ca,
        ("hardness",),
        of_melt=("mould",),
    ),
    MeltLab(
        "Cr-Mo-V steel",
        "Fe",
        {
            "C": steps(0.2, 0.5, 0.02),
            "Si": steps(0.2, 1.6, 0.2),
            "Cr": steps(0.5, 3, 0.25),
            "Mo": steps(0, 1.5, 0.1),
            "V": steps(0, 0.5, 0.05),
        },
        {
            "austenitising_temperature": steps(850, 1050, 25),
            "tempering_temperature": steps(400, 700, 20),
            "tempering_time": hours(0.5, 8),
        },
        _cr_mo_v_steel,
        ("yield_strength",),
        {"toughness": 40},
    ),
]
