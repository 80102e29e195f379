"""Simulated tensile tests of steels, whose true results are known."""

from dataclasses import dataclass

import numpy as np

AREA, GAUGE = 20.0, 25.0
STEELS = ("smooth", "plateau", "high upper yield", "cold worked")


@dataclass
class Simulated:
    stress: np.ndarray
    strain: np.ndarray
    travel: np.ndarray
    truth: dict[str, float]

    def text(self, top="", columns=("Travel (mm)", "Force (kN)", "Strain (%)")):
        channels = {"Travel": self.travel, "Force": self.stress * AREA / 1e3}
        channels |= {"Stress": self.stress, "Strain": self.strain}
        rows = np.transpose([channels[title.split()[0]] for title in columns])
        lines = (",".join(f"{x:.6g}" for x in row).replace("nan", "") for row in rows)
        return f"{top}{','.join(columns)}\n" + "\n".join(lines) + "\n"

    def take(self, rows):
        self.stress, self.strain = self.stress[rows], self.strain[rows]
        self.travel = self.travel[rows]


def simulate(steel="smooth", flaw="none", seed=0):
    """The stress is drawn as a function of the plastic strain, so the truth needs no fit."""
    rng = np.random.default_rng(seed)
    modulus, start = rng.uniform(190, 215), rng.uniform(250, 1100)
    uniform = rng.uniform(0.8, 1.5) if steel == "cold worked" else rng.uniform(7, 20)
    final, gain = uniform + rng.uniform(5, 12), rng.uniform(0.2, 0.7)
    gain = {"high upper yield": 0.08, "cold worked": 0.1}.get(steel, gain)

    def flow(plastic):
        plateau = 0 if steel in ("smooth", "cold worked") else 2
        share = np.clip((plastic - plateau) / (uniform - plateau), 0, 1)
        neck = np.clip((plastic - uniform) / (final - uniform), 0, 1)
        stress = start * (1 + gain * (1 - (1 - share) ** 2)) * (1 - 0.3 * neck**2)
        if plateau:
            return stress + 0.13 * start * np.exp(-plastic / 0.03)
        return stress - 0.3 * start * np.exp(-plastic / 0.06)

    plastic = np.concatenate(
        [np.zeros(150), np.linspace(0, 0.7, 250), np.linspace(0.71, final, 600)]
    )
    stress = flow(plastic)
    stress[:150] *= np.linspace(0, 1, 150, endpoint=False)
    if flaw == "unloading loop":
        at = rng.integers(170, 300)
        loop = stress[at] * (0.1 + 0.9 * np.abs(np.linspace(-1, 1, 80)))
        stress, plastic = np.insert(stress, at, loop), np.insert(plastic, at, [plastic[at]] * 80)
    strain = plastic + stress / modulus / 10
    travel = GAUGE * strain / 100 + stress * AREA / 40e3
    strength = float(flow(uniform))
    truth = {"Rp0.2": float(flow(0.2)), "Rm": strength, "E": modulus, "A": final, "Ag": uniform}
    truth |= {"At": strain[-1], "Agt": uniform + strength / modulus / 10}
    test = Simulated(
        np.append(stress, [0.3 * start, 0, 0]),
        np.append(strain, strain[-1] + [2, 3, 3]),
        np.append(travel, travel[-1] + [0.01, 0.02, 0.03]),
        truth,
    )
    FLAWS[flaw](test, rng)
    noise = 5 if flaw == "noise" else 0.2
    test.stress = test.stress + rng.normal(0, noise * 1e-3 * start, len(test.stress))
    test.strain = test.strain + rng.normal(0, noise * 6e-4, len(test.stress))
    return test


def _slack(test, rng):
    toe = rng.uniform(0.1, 0.5) * (1 - np.exp(-np.maximum.accumulate(test.stress) / 15))
    test.strain, test.travel = test.strain + toe, test.travel + toe


def _preload(test, rng):
    test.take(slice(rng.integers(10, 35), None))
    test.strain = test.strain - test.strain[0]


def _removed(reading):
    def remove(test, rng):
        at = np.argmax(test.strain > rng.uniform(1.5, 4))
        test.strain[at:] = test.strain[at] if reading is None else reading

    return remove


def _cut(share):
    def cut(test, rng):
        truth = test.truth
        limit = truth["Ag"] * share if share < 1 else (truth["Agt"] + truth["At"]) / 2
        test.take(slice(np.argmax(test.strain > max(limit, 0.9))))

    return cut


def _unloaded(test, rng):
    _cut(0.5)(test, rng)
    fall = np.linspace(0, test.stress[-1], 40)[1:]
    back = fall / test.truth["E"] / 10
    test.strain = np.append(test.strain, test.strain[-1] - back)
    test.travel = np.append(test.travel, test.travel[-1] - back)
    test.stress = np.append(test.stress, test.stress[-1] - fall)


def _spike(test, rng):
    test.stress[rng.integers(450, 900)] *= 1.5


FLAWS = {
    "none": lambda test, rng: None,
    "slack": _slack,
    "preload": _preload,
    "noise": lambda test, rng: None,
    "spike": _spike,
    "unloading loop": lambda test, rng: None,
    "few points": lambda test, rng: test.take(np.r_[0:999:10, 999:1003]),
    "extensometer reset": _removed(-0.4),
    "extensometer frozen": _removed(None),
    "extensometer blank": _removed(np.nan),
    "cut before the fracture": _cut(1),
    "cut before the maximum": _cut(0.5),
    "stopped and unloaded": _unloaded,
}
