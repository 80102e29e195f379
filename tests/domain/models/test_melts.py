from dataclasses import replace

import numpy as np
import pytest
from aged_coupons import COUPON_SCATTER, MELT_SCATTER, any_alloy, coupons, hardness, models_of

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.models.cross_validation import cross_validate
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import INTERVAL
from alloyloop.domain.models.melt_curves import melt_curves
from alloyloop.domain.models.melt_scatter import scatter
from alloyloop.domain.space.candidates import Candidates

ALLOY, PEAK = {"Al": 98.2, "Mg": 1.0, "Si": 0.8}, {"ageing": 175, "hours": 8}


def campaign(seed, melts, each, times=1):
    rng = np.random.default_rng(seed)
    return coupons(rng, [any_alloy(rng) for _ in range(melts)] * times, each)


def candidates(models, rows):
    return Candidates.of(models.spec, [Candidate(alloy, given) for _, alloy, given, _ in rows])


def covered(models, rows):
    melts, values = [row[0] for row in rows], np.array([row[3] for row in rows])
    forecast = models.models["hardness"].forecast(candidates(models, rows), True, melts)
    return np.mean((forecast.quantile(-INTERVAL) < values) & (values < forecast.quantile(INTERVAL)))


@pytest.fixture(scope="module")
def twice():
    """Eight alloys, each melted twice."""
    rows = campaign(0, 8, 8, times=2)
    return rows, models_of(rows)


def test_intervals_hold_for_new_melts_and_for_new_coupons_of_known_melts():
    found = []
    for seed in range(6):
        rows = campaign(seed, 36, 24)
        known, new = rows[: 6 * 24], rows[6 * 24 :: 6]
        models = models_of(known[::2])
        found.append([covered(models, new), covered(models, known[1::2])])
    assert np.mean(found, axis=0) == pytest.approx([0.9, 0.9], abs=0.07)


def test_the_scatter_that_is_found_is_that_of_the_simulated_errors(twice):
    rows, models = twice
    errors = np.array([y - hardness(alloy, given) for _, alloy, given, y in rows]).reshape(16, 8)
    found = scatter(models, "hardness")
    assert found["melt_to_melt"] == pytest.approx(errors.mean(axis=1).std(ddof=1), rel=0.3)
    assert found["coupon_to_coupon"] == pytest.approx(COUPON_SCATTER, rel=0.3)
    assert (found["melts"], found["coupons"], found["repeated_melts"]) == (16, 128, 16)


def test_the_coupons_of_an_unknown_melt_share_a_fresh_offset(twice):
    rows, models = twice
    model, alloys = models.models["hardness"], candidates(models, rows[:4])
    fresh, true = model.joint(alloys, ["a", "a", "b", ""]), model.joint(alloys)
    shared = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]])
    assert fresh.mean == pytest.approx(true.mean) and 0 < model.melt_noise < model.noise
    assert fresh.covariance() - true.covariance() == pytest.approx(model.melt_noise * shared)


def test_twelve_coupons_of_one_melt_leave_the_alloy_as_unsure_as_one_melt_does(twice):
    rows = [*twice[0], *(("X", ALLOY, PEAK, hardness(ALLOY, PEAK) + 12 + n % 2) for n in range(12))]
    models = models_of(rows)
    model, alloy = models.models["hardness"], candidates(models, rows[-1:])
    own, true = model.forecast(alloy, melts=["X"]), model.forecast(alloy)
    assert own.median()[0] == pytest.approx(hardness(ALLOY, PEAK) + 12.5, abs=1)
    assert true.median()[0] == pytest.approx(hardness(ALLOY, PEAK), abs=MELT_SCATTER + 1)
    assert true.deviation[0] > 3 * own.deviation[0]


def test_one_melt_says_little_of_other_compositions_even_if_its_coupons_agree():
    rows = [(*row[:3], 100 + n % 3 / 10) for n, row in enumerate(campaign(1, 1, 12))]
    models = models_of(rows)
    other = Candidates.of(models.spec, [Candidate({"Al": 98.2, "Mg": 1.4, "Si": 0.4}, PEAK)])
    assert models.models["hardness"].forecast(other, measured=True).variance()[0] > 1


def test_melts_of_one_sample_each_change_nothing():
    rows = campaign(2, 12, 1)
    named, plain = models_of(rows), models_of([("", *row[1:]) for row in rows])
    a, b = (m.models["hardness"].forecast(m.survey, measured=True) for m in (named, plain))
    assert (a.mean == b.mean).all() and (a.deviation == b.deviation).all()
    assert named.models["hardness"].melt_noise == 0 and scatter(named, "hardness") is None


def test_one_high_melt_is_no_drifted_batch_but_four_are():
    def drifts(high):
        rows = [(m, a, t, y + 60 * (m in high)) for m, a, t, y in campaign(3, 7, 5, times=2)]
        return models_of(rows, batch_of=lambda melt: 2 if melt in high else 1).drifts("hardness")

    assert not drifts({"M0"})
    assert [drift.source for drift in drifts({"M0", "M1", "M2", "M3"})] == ["batch 2"]


@pytest.mark.parametrize(("value", "is_outlier"), [(55, False), (190, False), (1200, True)])
def test_a_peak_or_a_soft_coupon_is_no_outlier_but_a_misplaced_point_is(value, is_outlier):
    rows = [(*row[:3], 118 + n) for n, row in enumerate(campaign(4, 1, 8))]
    models = models_of([*rows[:-1], (*rows[-1][:3], value)])
    assert models.data.ranking.is_outlier_by_property["hardness"][-1] == is_outlier
    assert bool(models.plain("hardness").inputs.source_names) == is_outlier


@pytest.mark.parametrize("alloys", [2, 8])
def test_cross_validation_keeps_each_melt_in_one_fold(alloys, monkeypatch):
    models, folds, without = (
        models_of(campaign(5, alloys, 3, 8 // alloys)),
        [],
        FittedModels.without,
    )

    def watched(self, hidden, keep_kernels):
        folds.append(hidden.reshape(8, 3))
        return without(self, hidden, keep_kernels)

    monkeypatch.setattr(FittedModels, "without", watched)
    assert cross_validate(models)["hardness"].alloys == 8
    assert len(folds) == 5 and all((fold.all(axis=1) == fold.any(axis=1)).all() for fold in folds)


def test_a_casting_counts_once_however_many_coupons_were_planned():
    def chances(each):
        rows = [row for n, row in enumerate(campaign(6, 4, 8)) if n % 8 < each]
        models = models_of([(*r[:3], {"status": "failed"} if r[0] == "M0" else r[3]) for r in rows])
        return models.probability(models.survey)

    assert chances(8) == pytest.approx(chances(2))


def test_the_phases_of_one_melt_tell_less_than_those_of_as_many_melts():
    tail = '[feasibility]\nphases = ["FCC"]\n'
    rows = [(*row[:3], {"phase": "BCC"}) for row in campaign(7, 1, 12)]
    together, apart = models_of(rows, tail), models_of([("", *row[1:]) for row in rows], tail)
    together, apart = (
        FittedModels(replace(m.problem, prior=None), m.data) for m in (together, apart)
    )
    alloys = candidates(apart, rows)
    assert together.probability(alloys).mean() > 1.5 * apart.probability(alloys).mean()


def test_each_melts_curves_run_along_log_time_and_follow_that_melt(twice):
    rows, models = twice
    found = melt_curves(models, "hardness")
    assert len(found) == 16 and found[0]["melt_id"] == max(rows, key=lambda row: row[3])[0]
    misses = []
    for melt in found:
        own = [row for row in rows if row[0] == melt["melt_id"]]
        offset = np.mean([y - hardness(alloy, given) for _, alloy, given, y in own])
        assert (melt["variable"], melt["in_logs"]) == ("hours", True)
        assert sum(len(line["coupons"]) for line in melt["lines"]) == 8
        for line in melt["lines"]:
            curve = line["curve"]
            truth = [hardness(own[0][1], line["treatment"] | {"hours": x}) for x in curve["levels"]]
            misses += [*(np.array(curve["values"]) - truth - offset)]
    assert np.sqrt(np.mean(np.square(misses))) < COUPON_SCATTER
