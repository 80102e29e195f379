"""Simulated plants that were written without sight of the method, and that nothing is tuned on.

The formulas are invented. They follow the known trends of each family, and are fitted to no data.
"""

from types import SimpleNamespace

import numpy as np
from plant_labs import PlantLab, Solute, Test
from scipy.special import expit


def _softplus(x: np.ndarray, width: float) -> np.ndarray:
    return width * np.logaddexp(0, x / width)


def _aluminium_plate(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Al-Zn-Mg-Cu: overageing trades strength for conductivity, and undissolved S phase cracks."""
    undissolved = _softplus(x.Mg + 0.8 * x.Cu + 0.12 * x.Zn - 4.6, 0.15)
    eta = (x.Zn**-3 + (3.6 * (x.Mg - 0.4 * undissolved)) ** -3) ** (-1 / 3) + 0.45 * x.Cu
    aged = np.log(x.hours / 8) + 12000 * (1 / 428 - 1 / (x.ageing + 273)) - 0.2 * (x.Cu - 1.6)
    peak = np.exp(-((aged + 0.8) ** 2) / 22)
    fibrous = 1 - np.exp(-(x.Zr / 0.08 + x.Cr / 0.2))
    strength = 105 + 160 * np.sqrt(eta) * peak * (1 - 0.25 * x.Cr) + 32 * fibrous
    coarse = _softplus(x.Zr + 0.3 * x.Cr - 0.17, 0.015)
    toughness = 31 * (500 / strength) ** 1.1 * (0.8 + 0.25 * fibrous)
    return {
        "yield_strength": strength,
        "fracture_toughness": toughness * np.exp(-0.3 * undissolved - 2.5 * coarse),
        "conductivity": 41.5 + 4.6 * np.tanh(aged / 2) - 1.3 * x.Mg - 0.1 * x.Zn - 5 * x.Cr,
    }


def _duplex_steel(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """Lean duplex stainless: the weaker phase pits first, and ferrite, nitrides and σ embrittle."""
    chromium = x.Cr + 1.4 * x.Mo
    nickel = x.Ni + 0.12 * x.Mn + 22 * x.N + 0.4 * x.Cu
    ferrite = expit(0.19 * (chromium - 1.35 * nickel - 14.2) + (x.annealing - 1050) / 330)
    nitrides = _softplus(x.N - 0.07 - 0.012 * x.Mn - 0.2 * (1 - ferrite), 0.015)
    sigma = expit((880 + 13 * (x.Cr - 22) + 42 * x.Mo - x.annealing) / 18)
    in_ferrite = x.Cr * (1.12 - 0.12 * ferrite) + 3.3 * x.Mo * (1.35 - 0.35 * ferrite)
    in_austenite = x.Cr * (1 - 0.12 * ferrite) + 2.7 * x.Mo + 12 * x.N / (1.1 - ferrite)
    pren = in_ferrite - _softplus(in_ferrite - in_austenite, 1) - 0.45 * x.Mn
    ductile = expit(2.2 + 0.45 * (x.Ni - 2.5) + 0.2 * x.Cu - 5 * (ferrite - 0.5) - 22 * nitrides)
    grain = (x.annealing - 1050) * 0.16
    return {
        "yield_strength": 290 + 150 * ferrite + 520 * x.N + 14 * x.Mo + 3 * (x.Cr - 20) - grain,
        "pitting_temperature": 55 + 2.3 * (pren - 27) - 70 * nitrides - 14 * sigma,
        "impact_energy": 12 + 150 * ductile * (1 - 0.85 * sigma),
    }


def _nickel_bar(x: SimpleNamespace) -> dict[str, np.ndarray]:
    """An age-hardened oilfield alloy: γ″ and γ′ harden it, and δ and σ on boundaries embrittle."""
    formers = x.Nb / 92.9 + x.Ti / 47.9 + 0.6 * x.Al / 27
    soluble = 0.028 + 0.00011 * (x.ageing - 700) - 0.0003 * (x.Fe - 15)
    fraction = 4 * _softplus(formers - soluble, 0.005)
    size = np.exp((x.ageing - 725) / 70) * (1 + 0.1 * (x.Nb - 3.5))
    misfit = 0.75 + 0.5 * (x.Nb / 92.9) / formers
    strength = 290 + 13 * x.Mo + 2 * x.Cr + 2350 * misfit * np.sqrt(fraction * size) / (1 + size)
    delta = expit(1.3 * (x.Nb + 1.2 * x.Ti - 1.8 * x.Al - 5.6) + (x.ageing - 740) / 28)
    sigma = expit((x.Cr + 1.7 * x.Mo + 0.38 * x.Fe + 45 * fraction - 50) / 1.8)
    pren = x.Cr + 3.3 * x.Mo + 0.025 * (x.Cr - 20) * x.Mo - 0.12 * x.Fe
    return {
        "yield_strength": strength,
        "impact_energy": 125 * (850 / strength) ** 1.3 * (1 - 0.6 * delta) * (1 - 0.75 * sigma),
        "pitting_temperature": 20 + 75 * expit((pren - 38) / 7) - 12 * sigma - 5 * delta,
    }


LABS = [
    PlantLab(
        "7xxx plate",
        "Al",
        2.5,
        {
            "Zn": Solute(4.5, 8.5, 0.1, 0.10, 2.9),
            "Mg": Solute(1.4, 3.0, 0.05, 0.06, 3.8),
            "Cu": Solute(0.6, 2.4, 0.05, 0.05, 9.5),
            "Zr": Solute(0.0, 0.16, 0.01, 0.007, 70),
            "Cr": Solute(0.0, 0.24, 0.02, 0.01, 14),
        },
        {"ageing": ("°C", (140, 150, 160, 170, 180)), "hours": ("h", (4, 8, 12, 18, 24))},
        {
            "yield_strength": Test("MPa", 6, low=480),
            "fracture_toughness": Test("MPa√m", 0.9, low=26),
            "conductivity": Test("%IACS", 0.25, low=37.5),
        },
        _aluminium_plate,
    ),
    PlantLab(
        "duplex stainless",
        "Fe",
        0.5,
        {
            "Cr": Solute(19.5, 25, 0.1, 0.18, 3.0),
            "Ni": Solute(1, 6, 0.1, 0.08, 17),
            "Mo": Solute(0.1, 3, 0.05, 0.04, 45),
            "Mn": Solute(0.5, 5.5, 0.1, 0.10, 1.8),
            "N": Solute(0.08, 0.26, 0.01, 0.008, 12),
            "Cu": Solute(0, 1, 0.1, 0.03, 9),
        },
        {"annealing": ("°C", (980, 1010, 1040, 1070, 1100))},
        {
            "yield_strength": Test("MPa", 8, low=480),
            "pitting_temperature": Test("°C", 1.5, low=52),
            "impact_energy": Test("J", 7, low=110),
        },
        _duplex_steel,
    ),
    PlantLab(
        "oilfield nickel",
        "Ni",
        17,
        {
            "Cr": Solute(17, 23, 0.25, 0.2, 10),
            "Fe": Solute(5, 28, 0.5, 0.35, 0.6),
            "Mo": Solute(2.5, 9, 0.1, 0.08, 48),
            "Nb": Solute(2, 5.4, 0.1, 0.06, 62),
            "Ti": Solute(0.6, 2.2, 0.05, 0.04, 11),
            "Al": Solute(0.1, 0.8, 0.05, 0.03, 2.6),
        },
        {"ageing": ("°C", (680, 700, 720, 740, 760, 780))},
        {
            "yield_strength": Test("MPa", 12, low=900),
            "impact_energy": Test("J", 4, low=62),
            "pitting_temperature": Test("°C", 2, low=48),
        },
        _nickel_bar,
    ),
]
