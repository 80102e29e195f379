"""What the model-labelled rows of common grades do for grades that are left out of them.

The errors are against model-labelled values (`scripts/handbook_grades.txt`), which were not checked
against a handbook. A prediction for a grade that is in the fit mostly repeats its value. With the
grade held out, it shows what to expect of a similar grade: there are five fits, and each lacks a
fifth of the grades. The laws' constants stay as they ship, so they have seen these grades.
"""

import numpy as np
import pandas as pd
from commands import header, row
from family_pools import DATA
from fit_family_models import evidence, fit, held_out, share_that_holds, targets, training_rows
from fit_laws import material_of, table_of
from scipy.stats import norm

from alloyloop.domain.knowledge.fitted import Description, descriptions, shipped_arrays
from alloyloop.domain.knowledge.laws import laws

TITLES = ["published rows alone", "grade held out", "grade in the fit"]


def errors_of(model: Description) -> pd.DataFrame:
    """Of each model-labelled row, under TITLES. The laws' constants stay as they ship."""
    both = training_rows(table_of(DATA, model.table), model)
    if evidence(both).all():
        return pd.DataFrame()
    grades, share = both[both.handbook], share_that_holds(both, model, laws())
    material = material_of(grades)

    def errors(rows: pd.DataFrame) -> np.ndarray:
        said = fit(rows, model, laws(), share).predict(material, model.law_values(material, laws()))
        return targets(grades, model) - said

    held = held_out(both, both.handbook, model, laws(), share).error.to_numpy()
    found = pd.DataFrame(np.abs([errors(both[~both.handbook]), held, errors(both)]), TITLES).T
    stated = shipped_arrays(model.name)["errors"][0]
    return found.assign(covered=np.abs(held) <= norm.ppf(0.95) * stated)


def main() -> None:
    def show(name: str, errors: pd.DataFrame, in_logs: bool) -> None:
        means = errors[TITLES].mean()
        cells = [f"×{np.exp(mean):.2f}" if in_logs else f"{mean:.3g}" for mean in means]
        row(name, str(len(errors)), *cells, f"{errors.covered.mean():.0%}")

    header("Mean error", "rows", *TITLES, "covered when held out")
    tensile = []
    for model in (one for one in descriptions().values() if one.table and not one.converts):
        if len(errors := errors_of(model)):
            show(model.name, errors, model.in_logs)
            tensile += [errors] * model.quantity.endswith(("strength", "elongation"))
    show("all strengths and elongations", pd.concat(tensile), True)


if __name__ == "__main__":
    main()
