"""Rebuilds the shipped phase model. Usage: build_phase_model.py DATA_FOLDER"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
from known_alloys import MULTI, known_alloys

from alloyloop.adapters.model_file import write_model
from alloyloop.adapters.spec_file import LITERATURE
from alloyloop.domain.alloys.elements import has_lattice
from alloyloop.domain.models.phase.training import Examples, Recipe, fit_model
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.space.candidates import Candidates
from alloyloop.flows.studies.phases import ExampleFiles, read_examples

CREDIT = (
    "Fitted on phase labels compiled by Borg et al. 2020 (github.com/CitrineInformatics/"
    "MPEA_dataset, Apache-2.0) and Pei et al. 2020 (doi:10.1038/s41524-020-0308-7, CC BY 4.0), and "
    "on model-labelled dilute and engineering alloys. Energies: Chen et al. 2023 (MIT) and the "
    "Materials Project (CC BY 4.0)."
)
ALLOTROPIC = (
    "Be Ca Sc Ti Mn Fe Co Sr Y Zr La Ce Pr Nd Pm Sm Gd Tb Dy Ho Er Tm Yb Lu Hf Tl Th U Pu Li"
)


@cache
def shipped_examples(folder: Path) -> Examples:
    files = ExampleFiles([folder / "borg2020_mpea.csv", folder / "pei2020_phases.csv"])
    published, known = read_examples(files)[0], known_alloys()
    alloys = [published.alloys.candidate(n).composition for n in range(len(published.alloys))]
    # Pei gives a binary's lattice at any temperature, and a lab sees it at the room's.
    hot = [len(one) == 2 and sum(one.get(e, 0) for e in ALLOTROPIC.split()) >= 50 for one in alloys]
    lattices = np.append(np.where(hot, "", published.lattices), [phase for _, phase in known])
    outputs = np.append(published.outputs, [phase != MULTI for _, phase in known])
    alloys += [alloy for alloy, _ in known]
    reports = np.append(published.reports, np.ones(len(known)))
    examples = Examples(Candidates.of_alloys(alloys), outputs, lattices, reports)
    # Borg has no label for HCP, and calls it "Other".
    hexagonal = examples.alloys.fractions @ has_lattice("HCP", examples.alloys.elements) > 0.999
    rich, own = np.array([len(one) > 2 for one in alloys]), np.arange(len(alloys)) < len(hot)
    rows = np.flatnonzero(~(own & rich & hexagonal & (outputs == 0)))
    return examples.take(rows)


@reproducibly()
def main() -> None:
    model = fit_model(shipped_examples(Path(sys.argv[1])), Recipe())[0]
    write_model(LITERATURE, model.model_copy(update={"credit": CREDIT}))


if __name__ == "__main__":
    main()
