"""The simulated plants on which `qualify` was tuned. Their laws are invented, in usual shapes."""

from types import SimpleNamespace

import numpy as np
from melt_labs import arrhenius, hollomon_jaffe, logistic, steps
from plant_labs import PlantLab, Solute, Test


def _al_mg_si(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Iron ties up silicon and costs ductility. Manganese gives some of that back."""
    free = np.maximum(x.Si - 0.25 * (x.Fe + x.Mn), 0.01)
    phase = x.Mg * 1.1 * free / (x.Mg**3 + (1.1 * free) ** 3) ** (1 / 3)
    age = np.log(arrhenius(x.ageing_temperature, 180, 110) * x.ageing_time / 6)
    peak = np.exp(-((age / 3) ** 2))
    strength = 60 + 25 * x.Mg + 30 * x.Mn + (270 * np.sqrt(phase) + 70 * x.Cu) * peak
    needles = np.maximum(x.Fe - 0.6 * x.Mn, 0)
    ductility = 25 - 0.032 * strength - 7 * needles - 3 * np.maximum(free - x.Mg, 0) - 0.4 * age
    conductivity = 55 - 4 * x.Mg - 2 * free - 3 * x.Cu - 9 * x.Mn - x.Zn + 4 * logistic(age) - 2
    return {"yield_strength": strength, "elongation": ductility, "conductivity": conductivity}


def _tempered_steel(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """A thick bar must harden through. Nickel buys toughness, and molybdenum resists tempering."""
    factors = (1 + 2.6 * x.Mn) * (1 + 2.1 * x.Cr) * (1 + 3 * x.Mo) * (1 + 0.36 * x.Ni)
    martensite = logistic(2.2 * np.log(0.54 * x.C * factors / 2.6))
    heat = hollomon_jaffe(x.tempering_temperature, 1) / hollomon_jaffe(600, 1) - 1
    strength = 520 + 800 * x.C + 60 * x.Cr + 260 * x.Mo + 900 * x.V - 2600 * heat
    strength *= 0.7 + 0.3 * martensite
    toughness = 215 - 0.12 * strength - 130 * x.C + 16 * x.Ni - 22 * x.Mn**2 - 9 * x.Cr + 25 * x.Mo
    return {"yield_strength": strength, "toughness": toughness * (0.5 + 0.5 * martensite)}


def _superalloy(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Strength comes from γ′ and from the heavy elements, too much of which brings σ."""
    formers = 2.2 * x.Al + 1.25 * x.Ti + 0.7 * x.Nb
    age = np.log(arrhenius(x.ageing_temperature, 760, 250))
    strength = 330 + 190 * np.sqrt(formers) * np.exp(-((age / 5) ** 2)) + 17 * x.Mo + 28 * x.Nb
    sigma = logistic((x.Cr + 1.6 * x.Mo + 0.45 * x.Fe + 0.9 * formers - 0.25 * x.Co - 37) / 2)
    life = 10 ** (1.15 + 0.055 * formers + 0.06 * x.Mo + 0.016 * x.Co - 0.015 * x.Fe - 0.8 * sigma)
    ductility = (42 - 0.021 * strength) * (1 - 0.7 * sigma)
    return {"yield_strength": strength, "elongation": ductility, "creep_life": life}


LABS = (
    PlantLab(
        "Al-Mg-Si",
        "Al",
        2.5,
        {
            "Mg": Solute(0.4, 1.4, 0.05, 0.04, 3.5),
            "Si": Solute(0.4, 1.4, 0.05, 0.04, 2.8),
            "Cu": Solute(0.05, 0.8, 0.05, 0.02, 12),
            "Mn": Solute(0.05, 0.7, 0.05, 0.02, 2.2),
            "Fe": Solute(0.15, 0.7, 0.05, 0.03, 0.5),
            "Zn": Solute(0.05, 0.4, 0.05, 0.02, 2.9),
        },
        {"ageing_temperature": ("°C", steps(160, 210, 10)), "ageing_time": ("h", (2, 4, 8, 16))},
        {
            "yield_strength": Test("MPa", 5, 300),
            "elongation": Test("%", 0.6, 10),
            "conductivity": Test("%IACS", 0.3, 43),
        },
        _al_mg_si,
    ),
    PlantLab(
        "Cr-Mo steel",
        "Fe",
        0.8,
        {
            "C": Solute(0.2, 0.45, 0.01, 0.01, 1),
            "Mn": Solute(0.5, 1.5, 0.05, 0.04, 2),
            "Cr": Solute(0.3, 1.8, 0.05, 0.04, 3),
            "Ni": Solute(0, 2, 0.1, 0.04, 17),
            "Mo": Solute(0, 0.5, 0.02, 0.01, 45),
            "V": Solute(0, 0.15, 0.01, 0.005, 35),
        },
        {"tempering_temperature": ("°C", steps(540, 660, 10))},
        {"yield_strength": Test("MPa", 12, 920), "toughness": Test("J", 4, 48)},
        _tempered_steel,
    ),
    PlantLab(
        "Ni-Cr-Mo",
        "Ni",
        17,
        {
            "Cr": Solute(16, 22, 0.5, 0.2, 10),
            "Co": Solute(0, 15, 0.5, 0.15, 33),
            "Mo": Solute(1, 8, 0.25, 0.1, 50),
            "Nb": Solute(0, 4, 0.25, 0.07, 70),
            "Al": Solute(0.5, 3, 0.1, 0.06, 2.5),
            "Ti": Solute(0.5, 3.5, 0.1, 0.06, 9),
            "Fe": Solute(0, 20, 1, 0.3, 0.8),
        },
        {"ageing_temperature": ("°C", steps(700, 840, 20))},
        {
            "yield_strength": Test("MPa", 12, 950),
            "elongation": Test("%", 1.0, 13),
            "creep_life": Test("h", 4, 50),
        },
        _superalloy,
    ),
)
