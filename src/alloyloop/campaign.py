"""The public face of a campaign: the CLI's verbs, for notebooks and scripts."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from alloyloop.adapters.spec_template import Draft
from alloyloop.adapters.tables.write import write_table
from alloyloop.domain.alloys.elements import symbol
from alloyloop.domain.record.decisions import approved, cancelled, remade
from alloyloop.flows import creation, decisions, hold
from alloyloop.flows.loop import intake
from alloyloop.flows.loop.tick import Caller, Tick, TickReport, directly
from alloyloop.flows.parallel import Progress
from alloyloop.flows.reporting import audit, history
from alloyloop.flows.reporting import export as exports
from alloyloop.flows.reporting import status as overview
from alloyloop.flows.workspace import Workspace


class Campaign:
    """Methods raise `alloyloop.Refusal` for input that they do not accept."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @classmethod
    def open(cls, path: str | Path, user: str | None = None) -> Self:
        """`user` is who the history names; by default ALLOYLOOP_USER or the login name."""
        return cls(Workspace(path, user))

    @classmethod
    def create(
        cls,
        path: str | Path,
        elements: Sequence[str] = (),
        maximize: Sequence[str] = (),
        minimize: Sequence[str] = (),
        from_file: str | Path | None = None,
        **settings: Any,
    ) -> Self:
        """Writes a commented campaign.toml. Settings: batch_size, max_batches, step, pool,
        phases, lab."""
        folder = Path(path)
        goals = [(name, "maximize") for name in maximize] + [
            (name, "minimize") for name in minimize
        ]
        objectives = [{"name": name, "goal": goal} for name, goal in goals]
        if pool := settings.get("pool"):
            settings["pool"] = os.path.relpath(pool, folder) if Path(pool).exists() else pool
        symbols = [symbol(element) for element in elements]
        draft = Draft(folder.resolve().name, symbols, objectives, **settings)
        creation.create_campaign(folder, draft, Path(from_file) if from_file else None)
        return cls.open(path)

    @classmethod
    def demo(cls, path: str | Path) -> Self:
        """A campaign on the simulated lab, ready to `run`."""
        creation.create_demo(Path(path))
        return cls.open(path)

    def step(self, force: bool = False, call: Caller = directly) -> TickReport:
        """One tick. What was refused is in the report, and does not stop the rest."""
        return Tick(self._workspace, force).run(call)

    def run(
        self,
        watch: Callable[[TickReport], None] = lambda report: None,
        say: Callable[[str], None] = lambda message: None,
    ) -> bool:
        """Ticks until the campaign ends, as a Prefect flow. False if it could not get there."""
        from alloyloop.flows.orchestration.server import prefect_api

        workspace = self._workspace
        workspace.adopt_spec()
        prefect_api(say)
        from alloyloop.flows.orchestration.campaign_flows import run_campaign, watcher

        say("Running")
        watcher.set(watch)
        return run_campaign(workspace.shown, workspace.view()[0].name, workspace.actor)

    def status(self) -> dict[str, Any]:
        return overview.status(self._workspace)

    def import_file(self, path: str | Path, supersede: bool = False, reason: str = "") -> str:
        """Records results or earlier data, and says what was new."""
        return intake.import_file(self._workspace, Path(path), supersede, reason)

    def preview(self, path: str | Path, supersede: bool = False) -> dict[str, Any]:
        """How `import_file` would read each column and row. Records nothing."""
        return intake.dry_run(self._workspace, Path(path), supersede)

    def export(
        self, output: str | Path | None = None, table: str = "samples", as_json: bool = False
    ) -> str:
        """CSV or JSON text; or, given `output`, a .csv, .xlsx or .json file."""
        return exports.export(self._workspace, table, output, as_json)

    def report(self, output: str | Path | None = None) -> Path:
        from alloyloop.flows.reporting.report import write_report

        return write_report(self._workspace, output)

    def correct(
        self,
        sample: str,
        values: Mapping[str, str | float] | None = None,
        *,
        reason: str,
        withdraw: Sequence[str] = (),
        only: float | None = None,
    ) -> str:
        """Supersedes or withdraws a sample's values; with `only`, just that replicate."""
        return decisions.correct(self._workspace, sample, _as_text(values), withdraw, only, reason)

    def withdraw_file(self, name: str, *, reason: str) -> str:
        return decisions.withdraw_file(self._workspace, name, reason)

    def approve(self, *, reason: str = "", reject: Sequence[str] = (), replace: bool = True) -> str:
        """Approves what is waiting, except `reject`. The next `step` sends it, or replaces them."""
        why = decisions.required(reason) if reject else reason
        return decisions.rule(
            self._workspace, why, partial(approved, reject=reject, replace=replace)
        )

    def cancel(self, *samples: str, reason: str) -> str:
        why = decisions.required(reason)
        return decisions.rule(self._workspace, why, partial(cancelled, names=samples))

    def remake(self, sample: str, *, reason: str) -> str:
        """Orders a sample again, under a linked id."""
        why = decisions.required(reason)
        return decisions.rule(self._workspace, why, partial(remade, name=sample))

    def add(
        self, formula: str, treatment: Mapping[str, str | float] | None = None, *, reason: str
    ) -> str:
        """Adds an alloy of your own to the open batch."""
        return decisions.add_alloy(self._workspace, formula, _as_text(treatment), reason)

    def resume(self, *, reason: str) -> str:
        """Lifts a hold. Lost samples are taken back where they can be, or their ids retired."""
        return hold.resume(self._workspace, decisions.required(reason))

    def history(self, **filters: Any) -> list[dict[str, Any]]:
        """Events, oldest first. Filters: sample, batch, kind, since, until."""
        return history.history(self._workspace, **filters)

    def explain(self, sample: str) -> dict[str, Any]:
        """Why a sample was made, as it stood then, and what was measured afterwards."""
        return audit.explain(self._workspace, sample)

    def verify(
        self,
        head: str | None = None,
        progress: Progress = lambda done, total: None,
        *,
        strict: bool = False,
        workers: int | None = 1,
    ) -> dict[str, Any]:
        """Checks the chain, the tables and every proposal; refuses at the first difference.

        With `strict`, so is a proposal that could not be replayed. `workers=None` uses every core.
        """
        return audit.verify(self._workspace, head, progress, strict, workers)

    def backup(self, output: str | Path | None = None) -> Path:
        """Copies the database, which holds the spec and every file too. Safe at any time."""
        return self._workspace.backup(output)

    def predict(
        self, formulas: Sequence[str], treatment: Mapping[str, str | float] | None = None
    ) -> list[dict[str, Any]]:
        """Each property with its 90% interval, and the phase probability, for any alloys."""
        from alloyloop.flows.reporting.predict import predict

        return predict(self._workspace, formulas, _as_text(treatment))

    def backtest(self, **options: Any) -> dict[str, Any]:
        """Repeated campaigns on known results. Options are those of `flows.backtest.backtest`."""
        from alloyloop.flows.studies.backtest import backtest

        return backtest(self._workspace, **options)

    def compare_seeds(self, **options: Any) -> dict[str, Any]:
        """Seeding strategies side by side. Options are those of `flows.seeds.compare_seeds`."""
        from alloyloop.flows.studies.seeds import compare_seeds

        return compare_seeds(self._workspace, **options)

    def downselect(self, size: int, output: str | Path) -> None:
        """Writes a pool file of `size` alloys that represent the space."""
        from alloyloop.flows.studies.seeds import downselect

        target = self._workspace.output(output)
        rows = downselect(self._workspace, size)
        write_table(target, list(rows[0]), rows)


def _as_text(values: Mapping[str, str | float] | None) -> dict[str, str]:
    return {name: str(value).strip() for name, value in (values or {}).items()}
