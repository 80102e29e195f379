"""Fits the models of the alloy families that src/alloyloop/knowledge/models/*.toml describe."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fit_laws import material_of, table_of
from handbook_grades import with_handbook
from scipy.linalg import solve
from scipy.spatial.distance import cdist
from scipy.stats import norm, spearmanr
from sklearn.tree import ExtraTreeRegressor

from alloyloop.domain.knowledge.fitted import Description, descriptions
from alloyloop.domain.knowledge.laws import Law, laws
from alloyloop.domain.knowledge.model_inputs import CONDITIONS, ROOM, treatment_inputs
from alloyloop.domain.knowledge.predictor import TreatedAlloys
from alloyloop.domain.knowledge.table_fit import Layout, TableFit
from alloyloop.domain.numerics.centres import matern
from alloyloop.domain.numerics.forest import Forest
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS

TARGET = Path(__file__).parents[1] / "src/alloyloop/knowledge/models"
FOLDS, CENTRES, TREES, DEPTH = 5, 200, 40, 11
"""The last three are bounded by the time that 100,000 alloys take."""
# Prior variances, as shares of the variance that the laws leave. One set serves every table.
TREND, LOCAL, GROUP, NOISE = 0.3, 0.6, 0.1, 0.1
HANDBOOK_NOISE, HANDBOOK_WEIGHT = 0.01, 3
"""A typical value is a mean over many labs. So it has little noise and no offset of its own, and
counts as several rows in the forest."""
LENGTH = 1.5
BLOCKS = (1.0, 0.7, 0.4, 0.4)
"""The variances of the amounts, the settings, the descriptors and the laws in the kernel."""
LEAST_REACH, MOST_REACH = 0.15, 0.6
LEAST_SHARE = 0.3
"""Of a fit's correction, however little of it holds for groups held out."""
SAFETY = 1.05
"""Another lab's results are a little further off than those of another group in one table."""

Laws = Mapping[str, Law]


def training_rows(table: pd.DataFrame, model: Description) -> pd.DataFrame:
    table = with_handbook(table, model.table)
    values = table[model.quantity]
    return table[values > 0 if model.in_logs else values.notna()].reset_index(drop=True)


def evidence(rows: pd.DataFrame) -> pd.Series:
    """Which rows a model is judged on: the published ones, unless it has none."""
    return ~rows.handbook | rows.handbook.all()


def targets(rows: pd.DataFrame, model: Description) -> np.ndarray:
    """Elongations below 1% are all "brittle"."""
    values = rows[model.quantity].to_numpy(float)
    values = np.maximum(values, 1) if model.quantity == "elongation" else values
    return np.log(values) if model.in_logs else values


def weights_of(rows: pd.DataFrame) -> np.ndarray:
    """Some groups have hundreds of rows, which must not drown the rest."""
    return rows.groupby("group").group.transform("size").to_numpy() ** -0.5


def _with_unstated(rows: pd.DataFrame) -> pd.DataFrame:
    """A common grade whose treatment is not stated is in the state of its first row."""
    treatments = [name for name in (*SETTINGS, *FLAGS) if name.replace("_", " ") not in CONDITIONS]
    first = rows[rows.handbook].drop_duplicates("group")
    first = first[first.filter(treatments).notna().any(axis=1)]
    return pd.concat([rows, first.drop(columns=treatments, errors="ignore")], ignore_index=True)


def _layout(material: TreatedAlloys, judged: np.ndarray) -> Layout:
    """A treatment is an input only if it varies among the `judged` rows."""
    present = material.fractions.any(axis=0)
    inputs = pd.DataFrame(treatment_inputs(material))
    inputs = inputs.loc[:, inputs[judged].nunique() > 1]
    table = pd.DataFrame(np.hstack([np.sqrt(material.fractions[:, present]), inputs]))
    usual, covariance = (
        table.mean().to_numpy(copy=True),
        table.fillna(table.mean()).cov().to_numpy(),
    )
    if "test temperature" in inputs and "stress" not in inputs:
        usual[present.sum() + inputs.columns.get_loc("test temperature")] = ROOM
    # The elements say less about a treatment than the other treatments do.
    ridge = np.diag(covariance) * 0.02
    ridge[: present.sum()] = np.diag(covariance)[: present.sum()].max() * 0.3
    elements, settings = np.array(material.elements)[present], np.array(inputs.columns, dtype=str)
    return Layout(elements, settings, usual, covariance + np.diag(ridge + 1e-12))


def _scales(inputs: np.ndarray, layout: Layout, laws: int) -> np.ndarray:
    """Amounts go only half-way to being standardised, which would blow up rare elements."""
    spreads, count = inputs.std(axis=0), len(layout.elements)
    ends = np.cumsum([count, len(layout.settings), inputs.shape[1]])
    ends[-1] = inputs.shape[1] - laws
    shares = np.ones(len(spreads))
    shares[:count] = spreads[:count]
    for block, variance in zip(np.split(np.arange(len(spreads)), ends), BLOCKS, strict=True):
        shares[block] *= variance / (shares[block].sum() or 1)
    conditions = count + np.flatnonzero(np.isin(layout.settings, CONDITIONS))
    shares[conditions] = BLOCKS[1]
    return np.sqrt(shares) / np.where(spreads > 1e-9, spreads, np.inf)


def _centres(inputs: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The means of clusters around points that lie far apart, so that no row ships as it is."""
    points = inputs * scales
    gaps, members = np.full(len(points), np.inf), np.zeros(len(points), dtype=int)
    for number in range(min(CENTRES, len(points) // 2)):
        new = ((points - points[gaps.argmax()]) ** 2).sum(axis=1)
        members[new < gaps], gaps = number, np.minimum(gaps, new)
    return pd.DataFrame(inputs).groupby(members).mean().to_numpy()


def _ridge(
    basis: np.ndarray, precision: np.ndarray, values: np.ndarray, rows: pd.DataFrame
) -> np.ndarray:
    """The posterior mean of the coefficients, when each published group has its own offset."""
    exact = np.where(rows.handbook, 1 / HANDBOOK_NOISE, weights_of(rows) ** 0.5 / NOISE)
    both = np.column_stack([basis, values])
    sums = pd.DataFrame(np.column_stack([both, np.ones(len(both))]) * exact[:, None])
    sums = (
        sums[~rows.handbook.to_numpy()]
        .groupby(rows.group[~rows.handbook].to_numpy())
        .sum()
        .to_numpy()
    )
    shrunk = sums[:, :-1] / (1 / GROUP + sums[:, -1:])
    gram = (both.T * exact) @ both - sums[:, :-1].T @ shrunk
    return solve(gram[:-1, :-1] + precision, gram[:-1, -1], assume_a="pos")


def fit(rows: pd.DataFrame, model: Description, known: Laws, share: float = 1.0) -> TableFit:
    """The fit as it ships, but for what `held_out` measures. Only a `share` of what the published
    rows add to the laws is kept, and all of what the handbook's add."""
    layout = _layout(material_of(rows), evidence(rows).to_numpy())
    counts = rows.handbook.value_counts()
    rows = _with_unstated(rows)
    material, values = material_of(rows), targets(rows, model)
    judged, handbook = evidence(rows).to_numpy(), rows.handbook.to_numpy()
    laws = model.law_values(material, known)
    inputs, weights = layout.inputs(material, laws), weights_of(rows)
    origin, scales = inputs.mean(axis=0), _scales(inputs, layout, laws.inputs.shape[1])
    centred, level = inputs - origin, np.average(values - laws.mean, weights=weights * judged)
    left = (values - laws.mean - level) * np.where(judged, share, 1)
    centres = np.vstack([_centres(centred[~handbook], scales), centred[handbook]])
    linear, local = centred * scales, scales / LENGTH
    count = linear.shape[1]
    precision = np.eye(count + len(centres)) / TREND
    precision[count:, count:] = matern(cdist(centres * local, centres * local)) / LOCAL
    basis = np.hstack([linear, matern(cdist(centred * local, centres * local))])
    solved = _ridge(basis, precision + 1e-6 * np.eye(len(precision)), left, rows)
    slopes = solved[:count] * scales
    state, left = np.random.RandomState(0), left - centred @ slopes
    tree = ExtraTreeRegressor(
        max_depth=DEPTH, min_samples_leaf=2, max_features=0.4, random_state=state
    )
    picks = np.repeat(np.arange(len(rows)), np.where(handbook, HANDBOOK_WEIGHT, 1))
    sample = centred[picks], left[picks], weights[picks]
    forest = Forest.of([tree.fit(*sample).tree_ for _ in range(TREES)])
    margin = 0.1 * np.ptp(values)
    return TableFit(
        layout=layout,
        lows=inputs.min(axis=0),
        highs=inputs.max(axis=0),
        origin=origin,
        slopes=slopes,
        intercept=level,
        scales=local,
        centres=centres,
        weights=solved[count:],
        features=forest.features,
        numbers=forest.numbers,
        limits=np.array([values.min() - margin, values.max() + margin]),
        in_logs=model.in_logs,
        reach=MOST_REACH,
        rows=int(counts.get(False, 0)),
        groups=rows.group[~handbook].nunique(),
        handbook_rows=int(counts.get(True, 0)),
        errors=np.ones(2),
        rank=0.0,
    )


def held_out(
    rows: pd.DataFrame, tested: pd.Series, model: Description, known: Laws, share: float = 1.0
) -> pd.DataFrame:
    """For each `tested` row, from a fit without its group: its `error` if its treatment is stated,
    the `blind` error if not, the `correction` that the fit makes to the laws' mean, and its
    `distance` from the other alloys."""
    sizes = rows.group[tested].value_counts().sort_index()
    sizes = sizes.sort_values(ascending=False, kind="stable")
    folds = rows.group.map(pd.Series(np.arange(len(sizes)) % FOLDS, sizes.index))
    parts = []
    for fold, test in rows.groupby(folds):
        fitted, material = fit(rows[folds != fold], model, known, share), material_of(test)
        tests = {k: v for k, v in material.settings.items() if k.replace("_", " ") in CONDITIONS}
        blind, by_law = replace(material, settings=tests), model.law_values(material, known)
        said, values = fitted.predict(material, by_law), targets(test, model)
        roots = fitted.layout.stated(material)[:, : len(fitted.layout.elements)]
        found = {
            "error": values - said,
            "blind": values - fitted.predict(blind, model.law_values(blind, known)),
            "correction": said - np.clip(by_law.mean + fitted.intercept, *fitted.limits),
            "distance": fitted.distances(roots),
        }
        parts.append(pd.DataFrame(found, test.index))
    return pd.concat(parts).sort_index()


def share_that_holds(rows: pd.DataFrame, model: Description, known: Laws) -> float:
    """Of the correction to the laws' mean, for whole groups held out."""
    rows = rows[evidence(rows)]
    scored = held_out(rows, evidence(rows), model, known)
    weighted = weights_of(rows) * scored.correction
    slope = 1 + weighted @ scored.error / (weighted @ scored.correction)
    return float(np.clip(slope, LEAST_SHARE, 1))


def measured_fit(table: pd.DataFrame, model: Description, known: Laws) -> TableFit:
    """With the error whose 90% interval covers 90% of the held-out published rows, and of their
    groups. The handbook's rows join the `table` here."""
    both = training_rows(table, model)
    rows, share = both[evidence(both)], share_that_holds(both, model, known)
    scored, values = held_out(both, evidence(both), model, known, share), targets(rows, model)

    def quantile(column: pd.Series, level: float) -> float:
        evenly = (np.ones(len(rows)), weights_of(rows) ** 2)
        return max(
            np.quantile(column.abs(), level, weights=w, method="inverted_cdf") for w in evenly
        )

    errors = [quantile(scored[name], 0.9) / norm.ppf(0.95) for name in ("error", "blind")]
    return replace(
        fit(both, model, known, share),
        reach=float(np.clip(1.25 * quantile(scored.distance, 0.95), LEAST_REACH, MOST_REACH)),
        errors=SAFETY * np.maximum.accumulate(errors),
        rank=float(spearmanr(values, values - scored.error)[0]),
    )


def arrays_of(fitted: TableFit) -> dict[str, Any]:
    arrays = asdict(replace(fitted, centres=fitted.centres.astype(np.float32)))
    return {name: np.asarray(one) for name, one in (arrays.pop("layout") | arrays).items()}


def main(data: Path) -> None:
    for model in descriptions().values():
        if model.table and not model.converts:
            fitted = measured_fit(table_of(data, model.table), model, laws())
            np.savez_compressed(TARGET / f"{model.name}.npz", **arrays_of(fitted))
            scores = f"errors {fitted.errors.round(3)}, Spearman {fitted.rank:.2f}"
            print(f"{model.name}: {scores}", flush=True)
