"""Creep lives under a test condition that was left out entirely, against extra trees.

Each condition with five tests or more is left out in turn. The other tests go through `import`, and
the condition's lives through `predict`. Errors are root mean squares of log₁₀ of the life.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from commands import header, row
from pools import DATA
from sklearn.ensemble import ExtraTreesRegressor

from alloyloop import Campaign
from alloyloop.flows.parallel import in_parallel

T, STRESS, LIFE = "Test temperature (°C)", "Stress (MPa)", "creep_rupture_life"
TABLES = {
    "ni_single_crystal_creep": {"T": T, "stress": STRESS},
    "ti_creep": {
        "Temperature of creep test (cel)": T,
        "Stress (Mpa)": STRESS,
        "Solution treated temp(cel)": "solution",
        "ST time (h)": "solution_hours",
        "Anneal temp (cel)": "anneal",
        "Annealing Time (hour)": "anneal_hours",
    },
}
FEWEST = 5
"""A condition is left out in turn if it has so many tests."""


def table_of(name: str) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The table, its elements with the base metal first, and its treatments."""
    table = pd.read_csv(DATA / "families" / f"{name}.csv").dropna(how="all")
    table = table.rename(columns=TABLES[name])
    elements = [title for title in table if len(title) <= 2 and table[title].any()]
    treatments = [title for title in TABLES[name].values() if title not in (T, STRESS)]
    table = table[[*elements, *treatments, T, STRESS, LIFE]].dropna()
    table[elements[0]] = 100 - table[elements[1:]].sum(axis=1)
    return table[table[LIFE] > 0], elements, treatments


def errors(job: tuple[str, dict]) -> np.ndarray:
    """For each test that was left out: our error, that of the trees, and whether we covered it."""
    table, elements, treatments = table_of(job[0])
    out = (table[list(job[1])] == pd.Series(job[1])).all(axis=1)
    known, asked = table[~out], table[out]
    bounds = ", ".join(f"{e} = [0, {table[e].max()}]" for e in elements[1:])
    lines = [f'name = "b"\n[space]\nelements = {elements}\nunit = "wt%"\nbalance = "{elements[0]}"']
    lines += [f'bounds = {{ {bounds} }}\n[[objectives]]\nname = "{LIFE}"\ngoal = "maximize"']
    lines += ['estimate = "none"']  # The shipped creep models were fitted on these very tables.
    lines += [f'where = {{ "{T}" = {asked[T].iloc[0]}, "{STRESS}" = {asked[STRESS].iloc[0]} }}']
    lines += [f'[[process]]\nname = "{t}"\nlevels = {sorted({*table[t]})}' for t in treatments]
    said = np.zeros((len(asked), 3))
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "campaign.toml").write_text("\n".join(lines))
        campaign = Campaign.open(scratch)
        campaign.tell(known)
        for condition, rows in asked.groupby([T, STRESS]).indices.items():
            alloys = asked.iloc[rows][[*elements, *treatments]]
            answers = campaign.predict(
                alloys, treatment=dict(zip((T, STRESS), condition, strict=True))
            )
            said[rows] = [
                [one["predictions"][LIFE][k] for k in ("value", "low", "high")] for one in answers
            ]
    trees = ExtraTreesRegressor(300, random_state=0)
    trees.fit(known.drop(columns=LIFE), np.log10(known[LIFE]))
    true = asked[LIFE].to_numpy()
    return np.column_stack(
        [
            np.log10(said[:, 0] / true),
            trees.predict(asked.drop(columns=LIFE)) - np.log10(true),
            (said[:, 1] <= true) & (true <= said[:, 2]),
        ]
    )


def main() -> None:
    header("Table", "Left out", "Conditions", "Tests", "alloyloop", "extra trees", "covered")
    for name in TABLES:
        table = table_of(name)[0]
        for title, columns in (("a temperature and stress", [T, STRESS]), ("a temperature", [T])):
            counts = Counter(map(tuple, table[columns].to_numpy().tolist()))
            jobs = [
                (name, dict(zip(columns, c, strict=True))) for c, n in counts.items() if n >= FEWEST
            ]
            if jobs:
                found = np.vstack([one for _, one in in_parallel(errors, jobs)])
                rms = (f"{x:.2f}" for x in np.sqrt((found[:, :2] ** 2).mean(axis=0)))
                row(f"`{name}`", title, len(jobs), len(found), *rms, f"{found[:, 2].mean():.0%}")


if __name__ == "__main__":
    main()
