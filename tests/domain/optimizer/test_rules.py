"""Each rule of the models and the search does what it is for, and that is lost without it."""

from dataclasses import replace

import numpy as np
import pytest
from lab_bench import spec
from scipy.spatial.distance import pdist

from alloyloop.adapters.problems import build_problem
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.settings import Settings
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.kriging_believer import kriging_believer
from alloyloop.domain.optimizer.proposal import propose
from alloyloop.domain.record.facts import Measurement, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose
from alloyloop.domain.space.pool import Pool

GOAL = '[[objectives]]\nname = "y"\ngoal = "maximize"\n'
TERNARY = 'elements = ["Al", "Co", "Ni"]\nstep = 2'
SOLUTES = (
    'elements = ["Fe", "Cr", "Ni", "Mo", "Mn", "Co", "W"]\nbalance = "Fe"\nstep = 1\n'
    "bounds = { Cr = [1, 9], Ni = [1, 9], Mo = [1, 9], Mn = [1, 9], Co = [1, 9], W = [1, 9] }"
)


def trained(measure, count, goals=GOAL, space=TERNARY, seed=0, problem=None):
    """Gives models(**settings) for random alloys. `measure` takes their atomic fractions."""
    problem, ledger = problem or build_problem(spec(objectives=goals, space=space), {}), Ledger()
    alloys = problem.space.survey.sample(count, np.random.default_rng(seed))
    results = measure(alloys.fractions)
    for n in range(count):
        ledger.add([Sample(f"S-001-{n:03}", 1, alloys.candidate(n).composition, {})])
        for name, values in results.items():
            number = len(ledger.measurements)
            ledger.add([Measurement(number, f"S-001-{n:03}", name, float(values[n]), "")])
    data = TrainingData.of(problem.spec, ledger)
    return lambda **settings: FittedModels(replace(problem, settings=Settings(**settings)), data)


def batch(models, size=8):
    rng = np.random.default_rng(0)
    untried = models.untried(models.space.candidates(rng))
    return kriging_believer(models, untried, size, rng).picks


def error(models, truth):
    alloys = models.survey
    true = truth(alloys.fractions)
    return np.sqrt(np.mean((models.models["y"].median(alloys) - true) ** 2)) / true.std()


def noise(x, size):
    return np.random.default_rng(1).normal(0, size, len(x))


def test_floors_keep_most_picks_on_the_safe_side_of_a_limit():
    limit = '[[limits]]\nname = "build"\nlevels = ["cracked", "sound"]\nmin = "sound"'
    models = trained(lambda x: {"y": 1 + x[:, 0], "build": x[:, 0] < 0.4}, 24, GOAL + limit)
    assert (batch(models()).fractions[:, 0] >= 0.4).sum() <= 2
    assert (batch(models(floors=(1e-300,))).fractions[:, 0] >= 0.4).sum() >= 5


def test_trade_offs_lower_the_gain_that_is_expected_near_a_limit():
    def measure(x):
        strength = 200 + 400 * x[:, 0] + noise(x, 40)
        return {"y": strength, "toughness": 25 - strength / 25}

    models = trained(measure, 24, f'{GOAL}[[limits]]\nname = "toughness"\nmin = 10')

    def gain(fitted):
        rng = np.random.default_rng(0)
        return kriging_believer(fitted, fitted.untried(fitted.survey), 1, rng).gain

    assert gain(models()) < 0.8 * gain(models(trade_offs=1e9))


def peak(x):
    return {"y": 9 - ((x - x.mean(axis=0)) ** 2).sum(axis=1)}


def test_no_two_picks_are_closer_than_the_resolution():
    def closest(models):
        return pdist(models.space.encode(batch(models)), "chebyshev").min()

    models = trained(peak, 40)
    assert closest(models(spacing=0)) >= 0.099 > 0.05 > closest(models(spacing=0, resolution=0))


def test_after_few_results_a_batch_tries_several_ideas():
    def spread(models):
        return np.median(pdist(models.space.encode(batch(models))))

    models = trained(peak, 14, space=SOLUTES)
    assert spread(models()) > 1.3 * spread(models(spacing=0))


def test_caution_keeps_early_picks_from_the_corners():
    def at_bounds(models):
        places = models.space.encode(batch(models))
        return np.mean((places < 1e-6) | (places > 1 - 1e-6))

    models = trained(lambda x: {"y": 5 + noise(x, 1)}, 8, space=SOLUTES)
    assert at_bounds(models()) < 0.6 * at_bounds(models(caution=(0, 0)))


def test_trees_follow_a_step_that_smooth_kernels_blur():
    def truth(x):
        return 5.0 + (x[:, 0] > 0.3) + 2 * (x[:, 1] > 0.4)

    models = trained(lambda x: {"y": truth(x)}, 120)
    assert error(models(), truth) < 0.96 * error(models(trees_for_many=(0, 1)), truth)


def test_trees_stop_a_trend_from_few_rough_results_running_on():
    def measure(x):
        return {"y": 5 + 4 * x[:, 0] + noise(x, 0.6)}

    def beyond(models):
        """How far the highest prediction in the space passes that for any sample."""
        model = models.models["y"]
        return model.median(models.survey).max() - model.median(models.data.made).max()

    fits = [trained(measure, 12, seed=seed) for seed in range(5)]
    assert sum(beyond(fit()) for fit in fits) < 0.95 * sum(
        beyond(fit(trees=(0, 1))) for fit in fits
    )


def test_a_rule_of_mixtures_is_learnt_from_seven_results():
    def truth(x):
        return x @ [2.7, 8.9, 5.1]

    models = trained(lambda x: {"y": truth(x)}, 7)
    assert error(models(), truth) < 0.3 * error(models(mixtures_odds=0), truth)


def test_a_true_extreme_of_a_long_tail_is_not_held_back():
    def truth(x):
        return 10 ** (6 * x[:, 0])

    def measure(x):
        return {"y": truth(x)}

    for seed in range(4):
        models = trained(measure, 12, seed=seed)()
        best = models.data.made.take([int(models.data.readings["y"].means.argmax())])
        assert models.models["y"].median(best) == pytest.approx(truth(best.fractions), rel=0.3)


def test_warps_follow_a_property_over_decades():
    def truth(x):
        return 10 ** (4 * x[:, 0] + x[:, 1])

    models = trained(lambda x: {"y": truth(x)}, 20)
    assert error(models(), truth) < 0.3 * error(models(warps=False), truth)


@pytest.mark.parametrize("rule", [{"winsorized": False}, {"drift": (0, 0)}])
def test_a_misplaced_decimal_point_is_held_back_and_given_an_offset(rule):
    def truth(x):
        return 10 + np.sin(3 * x[:, 0]) + x[:, 1]

    def measure(x):
        return {"y": truth(x) * np.where(truth(x) == truth(x).min(), 10, 1)}

    models = trained(measure, 25)
    assert error(models(), truth) < 0.6 * error(models(**rule), truth)


def test_intervals_from_few_results_need_their_inflation():
    def covered(**settings):
        inside = []
        for seed in range(12):
            rng = np.random.default_rng(seed)

            def measure(x, rng=rng):
                return {"y": 9 + x[:, 0] + rng.normal(0, 0.3, len(x))}

            models = trained(measure, 6, seed=seed)(**settings)
            _, low, high = models.with_interval("y", models.expected("y", models.survey)[0])
            true = measure(models.survey.fractions)["y"]
            inside.append(np.mean((low < true) & (true < high)))
        return np.mean(inside)

    assert covered() > 0.83 > 0.78 > covered(inflation=(1, 0))


def test_some_picks_ignore_an_estimate_that_misses_the_best_alloys():
    asked = spec(
        objectives=f'{GOAL}estimate = "guess"', space='elements = ["Al", "Co", "Ni"]\npool = "-"'
    )
    grid = build_problem(spec(objectives=GOAL, space=TERNARY), {})
    alloys = grid.space.survey
    guess = np.where(
        alloys.fractions[:, 0] > 0.8,
        0,
        alloys.fractions[:, 0] + np.sin(90 * alloys.fractions[:, 1]) / 9,
    )
    problem = replace(grid, spec=asked, space=Pool(asked, alloys, {"guess": guess}))

    def measure(x):
        return {"y": 1 + x[:, 0] + np.sin(90 * x[:, 1]) / 9}

    models = trained(measure, 10, problem=problem, seed=1)
    assert models().data.made.fractions[:, 0].max() <= 0.8
    assert (
        batch(models()).fractions[:, 0].max()
        > 0.8
        >= batch(models(unaided_share=0)).fractions[:, 0].max()
    )


@pytest.mark.parametrize(("count", "differs"), [(16, False), (24, True)])
def test_picks_ignore_shipped_knowledge_only_once_the_lab_has_many_results(count, differs):
    goal = GOAL.replace('"y"', '"hardness"')
    space = 'elements = ["Co", "Cr", "Fe", "Mn", "Ni"]\nstep = 20'
    models = trained(lambda x: {"hardness": 200 + noise(x, 20)}, count, goal, space)
    assert models().estimates["hardness"]
    picks, aided = batch(models(unaided_share=0.5)), batch(models(unaided_share=0))
    assert (picks.keys != aided.keys).any() == differs
    assert (batch(models(unaided_share=0.5, unaided_until=20)).keys == aided.keys).all()


def test_the_default_seed_spreads_out_and_keeps_off_the_rim():
    def seeds(strategy):
        for seed in range(6):
            asked = spec(
                f"seed = {seed}",
                f'[seeding]\nstrategy = "{strategy}"',
                objectives=GOAL,
                space=TERNARY,
            )
            models = FittedModels(build_problem(asked, {}), TrainingData.of(asked, Ledger()))
            samples = propose(models, Ledger(), Propose(1, 6)).samples
            yield np.array(
                [[sample.composition.get(e, 0) for e in ("Al", "Co", "Ni")] for sample in samples]
            )

    default, random = [*seeds("auto")], [*seeds("random")]
    assert min(pdist(seed).min() for seed in default) > 2 * min(
        pdist(seed).min() for seed in random
    )
    assert np.mean(np.array(default) <= 4) < 0.5 * np.mean(np.array(random) <= 4)
