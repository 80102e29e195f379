"""A campaign's settings and known results, packed so that any process can work on them."""

import json
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

import numpy as np

from alloyloop.adapters.labs.simulated import SimulatedLab
from alloyloop.adapters.labs.table import TableLab
from alloyloop.adapters.output_names import check_output_folder
from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.spec_file import parse_spec, read_named_files
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.optimizer.proposal import check_methods
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.normalised_hypervolume import NormalisedHypervolume
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import digest


@dataclass(frozen=True)
class Study:
    """A campaign's spec and files as plain data, which can be hashed and sent to any process."""

    text: str
    """The text of the spec."""
    files: tuple[tuple[str, bytes], ...]
    """The name and content of each file that the spec names."""
    table: bytes | None
    """The content of a table lab's file of known results, or None for any other lab."""

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        """A `Study` with the campaign's present spec text, input files and known results."""
        problem, ledger = workspace.current_problem()
        spec, folder = problem.spec, workspace.folder
        table = TableLab(spec, folder).content if spec.lab.kind == "table" else None
        return cls(ledger.specs[-1].text, tuple(read_named_files(spec, folder).items()), table)

    def key(self, spec: Spec) -> str:
        """A hash of this spec, the study's files and alloyloop's version, which determine a run."""
        contents = [digest(content) for _, content in (*self.files, ("", self.table or b""))]
        return digest(json.dumps([spec.model_dump(), contents, version("alloyloop")]).encode())[:20]


class OpenStudy:
    """A study in one process: its parsed problem, its lab, its candidates and their scorer."""

    def __init__(self, study: Study) -> None:
        self.problem = build_problem(parse_spec(study.text), dict(study.files))
        self.has_answers = study.table is not None or self.problem.spec.simulated
        self._table = study.table

    def varied(
        self, strategy: str | None = None, policy: str | None = None, **top_level: object
    ) -> Problem:
        """The problem with another seeding strategy, policy or top-level keys of the spec.

        Refuses a strategy or a policy that the spec cannot use.
        """
        spec = self.problem.spec
        seeding = spec.seeding.model_copy(update={"strategy": strategy or spec.seeding.strategy})
        optimizer = spec.optimizer.model_copy(update={"policy": policy or spec.optimizer.policy})
        spec = spec.model_copy(update={"seeding": seeding, "optimizer": optimizer, **top_level})
        check_methods(spec)
        return replace(self.problem, spec=spec)

    def lab(self, spec: Spec) -> TableLab | SimulatedLab:
        """The table or simulated lab that knows the results. Refuses any other kind of lab."""
        if not self.has_answers:
            raise Refusal('This needs known results: set kind = "table" or "simulated" in [lab].')
        return SimulatedLab(spec, Path()) if self._table is None else self._table_lab

    @cached_property
    def _table_lab(self) -> TableLab:
        return TableLab(self.problem.spec, Path(), self._table)

    @cached_property
    def space(self) -> Candidates:
        """The candidates of the space, or a fixed sample of them if it is too large to list."""
        return self.problem.space.candidates(np.random.default_rng(0))

    @cached_property
    def scorer(self) -> NormalisedHypervolume:
        """The scorer that gives a set of results its share of the whole space's hypervolume.

        It refuses a space whose hypervolume is 0.
        """
        scorer = NormalisedHypervolume(
            self.problem, self.space, self.lab(self.problem.spec).answers(self.space)
        )
        if not scorer.share(scorer.points[scorer.eligible]):
            cause = (
                "beats every objective's reference"
                if scorer.eligible.any()
                else "has a wanted phase and meets the limits"
            )
            raise Refusal(f"No candidate {cause}, so every score would be 0.")
        return scorer


@lru_cache(maxsize=2)
def opened(study: Study) -> OpenStudy:
    """The `OpenStudy` parsed from a packed study. Each process caches the last two."""
    return OpenStudy(study)


def output_folder(workspace: Workspace, wanted: str | Path | None, suffix: str) -> Path:
    """The folder for a study's output: `wanted`, or else `CAMPAIGN-SUFFIX` beside the campaign.

    Refuses a folder inside the campaign.
    """
    home = workspace.folder.resolve()
    folder = Path(wanted) if wanted else home.with_name(f"{home.name}-{suffix}")
    if folder.resolve().is_relative_to(home):
        raise Refusal(f"{folder} is inside the campaign. Choose an --output outside it.")
    if wanted:
        check_output_folder(folder)
    return folder
