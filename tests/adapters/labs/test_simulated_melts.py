"""The coupons of one melt in the labs that make nothing."""

from pathlib import Path

import numpy as np
import pytest
from lab_bench import HARDNESS, spec

from alloyloop.adapters.labs.simulated import SimulatedLab
from alloyloop.domain.record.facts import Sample

ALLOY = {"Al": 10.0, "Co": 30.0, "Ni": 60.0}
AGED = {"hours": 1.0}
NOISE = 0.05


def simulated_lab(tail="[melts]"):
    lab = f'[lab]\nkind = "simulated"\nnoise = {NOISE}\n{tail}'
    process = '[[process]]\nname = "hours"\nlevels = [1, 2]\n'
    return SimulatedLab(spec(objectives=HARDNESS, tail=process + lab), Path())


def log_hardness(lab, samples):
    return np.log([outcome.results[0]["hardness"] for outcome in lab.poll("", samples)])


def test_melts_scatter_as_much_as_the_coupons_of_one_melt():
    coupons = [Sample(f"S-{n}", 1, ALLOY, AGED, melt=f"M{n // 5}") for n in range(1000)]
    values = log_hardness(simulated_lab(), coupons).reshape(-1, 5)
    within = values.var(axis=1, ddof=1).mean()
    between = values.mean(axis=1).var(ddof=1) - within / 5
    assert np.sqrt([within, between]) == pytest.approx([NOISE, NOISE], rel=0.15)


def test_a_coupon_of_a_later_batch_has_the_offset_of_its_melt():
    names = [("S-1", 1), ("S-2", 1), ("S-3", 4)]
    coupons = [Sample(name, batch, ALLOY, AGED, melt="M1") for name, batch in names]
    alone = [Sample(name, batch, ALLOY, AGED) for name, batch in names]
    values = np.concatenate([log_hardness(simulated_lab(), [coupon]) for coupon in coupons])
    offsets = values - log_hardness(simulated_lab(""), alone)
    assert abs(offsets[0]) > 1e-3
    assert offsets == pytest.approx(offsets[0], abs=1e-4)
