"""The public face of a campaign: the CLI's verbs, for notebooks and scripts."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from alloyloop.adapters.goal_draft import AskPrices, read_limits, read_prices
from alloyloop.adapters.paths import spec_path
from alloyloop.adapters.spec_template import Draft, named_unit
from alloyloop.adapters.tables.preview import Preview
from alloyloop.arguments import Alloys, Names, Results, Values, all_names, cells, names
from alloyloop.domain.alloys.elements import symbol
from alloyloop.domain.errors import Refusal
from alloyloop.domain.qualification.fields import Qualification
from alloyloop.domain.record.decisions import cancelled, ordered, orders_cancelled, stock_changed
from alloyloop.domain.views.audit_fields import Event, Explanation, Verification
from alloyloop.domain.views.calphad_fields import CalphadRun
from alloyloop.domain.views.insight_fields import Insights
from alloyloop.domain.views.message import Message, SampleMessage
from alloyloop.domain.views.pattern_fields import PhaseSuggestions
from alloyloop.domain.views.prediction_fields import Prediction
from alloyloop.domain.views.status_fields import Status, StockedMelt
from alloyloop.domain.views.study_fields import Backtest, SeedComparison
from alloyloop.flows import ask_tell, attachments, creation, decisions, resumption
from alloyloop.flows.loop import importing
from alloyloop.flows.loop.tick import Caller, Tick, TickReport, directly
from alloyloop.flows.parallel import Progress
from alloyloop.flows.recording import required
from alloyloop.flows.reporting import audit, frames, history
from alloyloop.flows.reporting import export as exports
from alloyloop.flows.reporting import status as overview
from alloyloop.flows.workspace import Workspace

if TYPE_CHECKING:
    from pandas import DataFrame


class Campaign:
    """A campaign's folder. Methods raise `alloyloop.Refusal` for input that they do not accept."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def __repr__(self) -> str:
        return f"Campaign.open({self._workspace.shown!r})"

    @classmethod
    def open(cls, path: str | Path, user: str | None = None) -> Self:
        """`user` is who the history names; by default ALLOYLOOP_USER or the login name."""
        return cls(Workspace(path, user))

    @classmethod
    def create(
        cls,
        path: str | Path,
        elements: Names = (),
        maximize: Names = (),
        minimize: Names = (),
        from_file: str | Path | None = None,
        *,
        unit: str | None = None,
        balance: str | None = None,
        family: str | None = None,
        like: str | None = None,
        alloy: str | None = None,
        batch_size: int = 8,
        max_batches: int | None = None,
        step: float | None = None,
        pool: str | Path | None = None,
        phases: Names = (),
        lab: str = "folder",
        seed: int = 0,
        process: Names = (),
        condition: Names = (),
        ignore: Names = (),
        review: "creation.Review | None" = None,
        limit: Names = (),
        prices: Values | None = None,
        ask_prices: AskPrices | None = None,
    ) -> Self:
        """Writes a commented campaign.toml, whose keys the options are named for.

        `elements` may be one string, like "Al-Co-Ni". `from_file` drafts the spec from a table.
        `unit` is "at%", "wt%", "atomic fraction" or "mass fraction". `process`, `condition` and
        `ignore` name the table's treatments, its test conditions and the columns that make no
        difference. `review` is called with a `DraftReport` before anything is written. If it
        returns one of those three words for some headers, the spec is drafted again. `family` gives
        the elements, bounds, rules and treatments that the other options leave out. `like` searches
        around a grade, and `alloy` fixes the composition, so that only treatments vary.

        A `limit` is like "strength >= 300 MPa". An objective or limit named `cost` is computed from
        `prices`, which are per kg and by element. `ask_prices` is called with the elements that
        lack one. Any that is still missing is marked in the file, and must be filled in there.
        """
        folder = Path(path)
        objectives = [
            {"name": name, "goal": goal}
            for goal, given in (("maximize", maximize), ("minimize", minimize))
            for name in names(given, goal)
        ]
        words = re.findall(r"[^\s,-]+", " ".join(names(elements, "elements")))
        if pool and Path(pool).exists():
            pool = spec_path(pool, folder)
        draft = Draft(
            folder.resolve().name,
            [symbol(word) for word in words],
            objectives,
            unit=named_unit(unit) if unit else None,
            balance=symbol(balance) if balance else None,
            family=family,
            like=like,
            alloy=[alloy] if alloy else [],
            batch_size=batch_size,
            max_batches=max_batches,
            step=step,
            pool=str(pool) if pool else None,
            phases=names(phases, "phases"),
            lab=lab,
            seed=seed,
            process=names(process, "process"),
            conditions=names(condition, "condition"),
            ignore=names(ignore, "ignore"),
            limits=read_limits(names(limit, "limit")),
            prices=read_prices(cells(prices, "prices")),
        )
        table = Path(from_file) if from_file else None
        creation.create_campaign(folder, draft, table, review, ask_prices)
        return cls.open(path)

    @classmethod
    def demo(cls, path: str | Path) -> Self:
        """A campaign on the simulated lab, ready to `run`."""
        creation.create_demo(Path(path))
        return cls.open(path)

    def ask(self, force: bool | int = False) -> "DataFrame":
        """One tick, then the awaited samples with the sheet's columns; no rows if there are none.

        Raises what the tick refused, a hold, or the need for approval, and warns of any other
        problem. `force` proposes although results are out.
        """
        return ask_tell.ask(self._workspace, force)

    def tell(
        self,
        results: Results,
        supersede: bool = False,
        reason: str = "",
        skip_bad_rows: bool = False,
    ) -> Message:
        """Records a data frame or a list of mappings as `import_file` would, and says what was new.

        The rows are stored as a CSV file, so messages call the first of them row 2.
        """
        return ask_tell.tell(self._workspace, results, supersede, reason, skip_bad_rows)

    def table(self, name: str = "samples") -> "DataFrame":
        """Any table of `export` as a data frame. Blanks are missing values, and ids are text."""
        return frames.table(self._workspace, name)

    def step(self, force: bool | int = False, call: Caller = directly) -> TickReport:
        """One tick. What was refused is in the report, and does not stop the rest.

        `force` proposes although results are out; a number is the size of that batch.
        """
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
        if not workspace.database.path.exists():
            raise Refusal(workspace.incomplete())
        api = prefect_api(say)
        from alloyloop.flows.orchestration.campaign_flows import run_campaign, watcher

        say(f"Running. {api.directions()}")
        watcher.set(watch)
        return run_campaign(workspace.shown, workspace.view()[0].name, workspace.actor)

    def status(self) -> Status:
        """The state, what is awaited, the best alloys, and the next thing to do."""
        return overview.status(self._workspace)

    def missing_events(self) -> str:
        """Why the database may lack events, as after a restore; empty if it has them all."""
        return self._workspace.incomplete()

    def import_file(
        self,
        path: str | Path,
        supersede: bool = False,
        reason: str = "",
        *,
        skip_bad_rows: bool = False,
        sample: str = "",
    ) -> Message:
        """Records results or earlier data, and says what was new.

        `sample` says which sample an instrument's own file is about, if the file does not.
        With `skip_bad_rows`, rows that would refuse the file are left out, and the history has why.
        """
        return importing.import_file(
            self._workspace, Path(path), supersede, reason, skip_bad_rows, sample
        )

    def preview(
        self,
        path: str | Path,
        supersede: bool = False,
        *,
        skip_bad_rows: bool = False,
        sample: str = "",
    ) -> Preview:
        """How `import_file` would read each column and row. Records nothing."""
        return importing.dry_run(self._workspace, Path(path), supersede, skip_bad_rows, sample)

    def attach(self, sample: str, *files: str | Path, reason: str = "") -> Message:
        """Keeps files with a sample, such as micrographs or reports. No value is read from them."""
        return attachments.attach(self._workspace, sample, [Path(file) for file in files], reason)

    def suggest_phases(self, *samples: Names, batch: int | None = None) -> PhaseSuggestions:
        """What the X-ray patterns of these samples, or of a batch, suggest. Records nothing.

        By default it takes every sample that has a pattern and no phase label.
        """
        from alloyloop.flows.patterns import suggestions

        ids = all_names(samples, "samples")
        return suggestions(self._workspace, ids, batch)

    def accept_phases(self, *samples: Names, batch: int | None = None, reason: str) -> Message:
        """Records what `suggest_phases` gives as phase labels. A label that exists stays."""
        from alloyloop.flows.patterns import accept

        ids = all_names(samples, "samples")
        return accept(self._workspace, ids, batch, reason)

    def note(self, text: str, sample: str | None = None) -> Message:
        """Keeps a remark on a sample, or on the whole campaign."""
        return attachments.note(self._workspace, text, sample)

    def export(
        self, output: str | Path | None = None, table: str = "samples", as_json: bool = False
    ) -> str:
        """CSV or JSON text; or, given `output`, a .csv, .xlsx or .json file.

        Tables: samples, pareto, replicates, predictions, sheet, tests, nimo-candidates and
        nimo-proposals. An `output` that ends in .eln gets the whole campaign, for a lab notebook.
        """
        return exports.export(self._workspace, table, output, as_json)

    def report(self, output: str | Path | None = None, figures: str | Path | None = None) -> Path:
        """Writes one offline page, by default the campaign's report.html, and returns its path.

        The folder `figures` gets each figure as SVG with its data as CSV, and a methods paragraph.
        """
        from alloyloop.flows.reporting.publication import write_report_and_figures
        from alloyloop.flows.reporting.report import write_report

        if figures:
            return write_report_and_figures(self._workspace, output, figures)
        return write_report(self._workspace, output)

    def insights(self) -> Insights:
        """What the models have learnt, and how good they are. Records nothing."""
        from alloyloop.flows.reporting.insights import findings

        return findings(self._workspace).insights

    def qualify(
        self,
        sample: str | None = None,
        *,
        pass_rate: float = 0.95,
        output: str | Path | None = None,
        order: bool = False,
        reason: str = "",
    ) -> Qualification:
        """The aim, and the widest window in which `pass_rate` of the heats meet every limit.

        The aim is the best of the space, or the alloy of `sample`. `output` names an HTML file for
        the data sheet. Nothing is recorded, unless `order` asks for the confirmation heats.
        """
        from alloyloop.flows.reporting.qualify import qualify

        return qualify(self._workspace, sample, pass_rate, output, reason if order else None)

    def correct(
        self,
        sample: str,
        values: Values | None = None,
        *,
        reason: str,
        withdraw: Names = (),
        only: float | str | None = None,
    ) -> Message:
        """Supersedes or withdraws a sample's values; with `only`, just that replicate."""
        new, gone = cells(values, "values"), names(withdraw, "withdraw")
        return decisions.correct(self._workspace, sample, new, gone, only, reason)

    def confirm(
        self, *samples: Names, reason: str, only: float | str | None = None, all: bool = False
    ) -> Message:
        """Says that the implausible values of these samples, or of `all`, are right, and uses them.

        A property's name among the samples limits it to that property, and `only` to one value.
        """
        words = all_names(samples, "samples")
        return decisions.confirm(self._workspace, words, only, all, reason)

    def withdraw_file(self, name: str, *, reason: str) -> Message:
        """Takes back all that came from files of that name, or from one by its hash."""
        return decisions.withdraw_file(self._workspace, name, reason)

    def approve(self, *, reason: str = "", reject: Names = (), replace: bool = True) -> Message:
        """Approves what is waiting, except `reject`. The next `step` sends it, or replaces them."""
        rejected = names(reject, "reject")
        why = required(reason) if rejected else reason
        return decisions.approve(self._workspace, why, rejected, replace)

    def repropose(self, *, reason: str = "") -> TickReport:
        """Withdraws the batch that awaits approval, and proposes again from all that is known now.

        The new samples have new ids and need approval. Alloys that a person added stay.
        """
        return decisions.repropose(self._workspace, reason)

    def cancel(self, *samples: Names, reason: str, test: str | None = None) -> Message:
        """Stops waiting for samples or melts, or only for a `test`. An instrument is not told."""
        ids = all_names(samples, "samples")
        why = required(reason)
        if test:
            return decisions.record_decision(
                self._workspace, why, partial(orders_cancelled, name=test, samples=ids)
            )
        return decisions.record_decision(self._workspace, why, partial(cancelled, names=ids))

    def order(self, test: str, *samples: Names, reason: str) -> Message:
        """Orders one of the spec's [[tests]] for these samples. The next `step` sends it."""
        ids = all_names(samples, "samples")
        why = required(reason)
        return decisions.record_decision(
            self._workspace, why, partial(ordered, name=test, samples=ids)
        )

    def remake(
        self, sample: str, *, reason: str, new_melt: bool | None = None, count: int = 1
    ) -> SampleMessage:
        """Orders a sample again, `count` times, under linked ids: the message's `sample_ids`.

        Under [melts], `new_melt` chooses between a new melt and another coupon of the same one.
        """
        return decisions.remake(self._workspace, sample, reason, new_melt, count)

    def add(self, formula: str, treatment: Values | None = None, *, reason: str) -> SampleMessage:
        """Adds an alloy of your own to the open batch. Its id is the message's `sample_id`.

        Under [melts], the id of a melt or of a coupon in place of `formula` adds another coupon.
        """
        return decisions.add_alloy(self._workspace, formula, cells(treatment, "treatment"), reason)

    def melts(self) -> list[StockedMelt]:
        """The melts, oldest first, each with its coupons and how many more it can give."""
        return overview.melts(self._workspace)

    def mark_used_up(self, *melts: Names, reason: str = "") -> Message:
        """Says that nothing is left of these melts, so that no more coupons are planned."""
        ids = all_names(melts, "melts")
        return decisions.record_decision(
            self._workspace, reason, partial(stock_changed, names=ids, used_up=True)
        )

    def mark_in_stock(self, *melts: Names, reason: str = "") -> Message:
        """Says that the lab has these melts: imported ones, or ones that were marked used up."""
        ids = all_names(melts, "melts")
        return decisions.record_decision(
            self._workspace, reason, partial(stock_changed, names=ids, used_up=False)
        )

    def resume(self, *, reason: str) -> Message:
        """Lifts a hold: replays the events that the database lacks, and retires ids in doubt."""
        return resumption.resume(self._workspace, required(reason))

    def history(
        self,
        *,
        sample: str | None = None,
        batch: int | None = None,
        kind: str | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
    ) -> list[Event]:
        """Events, oldest first. Times are UTC unless they say otherwise; a date is included."""
        return history.history(self._workspace, sample, batch, kind, since, until)

    def explain(self, sample: str) -> Explanation:
        """Why a sample was made, as it stood then, and what was measured afterwards."""
        return audit.explain(self._workspace, sample)

    def verify(
        self,
        head: str | None = None,
        progress: Progress = lambda done, total: None,
        *,
        strict: bool = False,
        workers: int | None = 1,
    ) -> Verification:
        """Checks the chain, the tables and every proposal; refuses at the first difference.

        With `strict`, so is a proposal that could not be replayed. `workers=None` uses every core.
        """
        return audit.verify(self._workspace, head, progress, strict, workers)

    def backup(self, output: str | Path | None = None) -> Path:
        """Copies the database, with the attachments in a folder beside it. Safe at any time."""
        return self._workspace.backup(output)

    def predict(self, formulas: Alloys, treatment: Values | None = None) -> list[Prediction]:
        """Each property with its 90% interval, and the phase probability, for any alloys.

        Mappings and data frames are read as files are: element columns or a formula column, and
        process variables. An alloy gets an answer for each treatment that is left open. A sample's
        id gives an answer that uses what that sample has shown. `treatment` may also set a test
        condition that a `where` names.
        """
        from alloyloop.flows.reporting.predict import predict

        return predict(self._workspace, formulas, cells(treatment, "treatment"))

    def backtest(
        self,
        *,
        repeats: int = 10,
        strategies: Names = (),
        policies: Names = (),
        batches: int | None = None,
        goal: float = 0.9,
        output: str | Path | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress = lambda done, total: None,
    ) -> Backtest:
        """Repeated campaigns on known results, for each strategy and policy; by default the spec's.

        `goal` is a share of the hypervolume. Checkpoints and plots go to `output`, by default
        beside the campaign. The work goes to `workers` processes, or to a Dask `scheduler`.
        """
        from alloyloop.flows.studies.backtest import backtest

        arms = names(strategies, "strategies"), names(policies, "policies")
        return backtest(
            self._workspace, repeats, *arms, batches, goal, output, workers, scheduler, progress
        )

    def compare_seeds(
        self,
        *,
        repeats: int = 200,
        strategies: Names = (),
        size: int | None = None,
        output: str | Path | None = None,
        workers: int | None = None,
        progress: Progress = lambda done, total: None,
    ) -> SeedComparison:
        """Seeding strategies side by side; by default all that apply, at the spec's batch size."""
        from alloyloop.flows.studies.seeds import compare_seeds

        chosen = names(strategies, "strategies")
        return compare_seeds(self._workspace, repeats, chosen, size, output, workers, progress)

    def downselect(self, size: int, output: str | Path) -> None:
        """Writes a pool file of `size` alloys that represent the space."""
        from alloyloop.flows.studies.seeds import downselect

        downselect(self._workspace, size, output)

    def calphad(
        self,
        database: str | Path,
        temperature: str,
        output: str | Path,
        *,
        size: int | None = None,
        melting: bool = True,
        suspend: Names = (),
        overwrite: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        say: Callable[[str], None] = lambda message: None,
        progress: Progress = lambda done, total: None,
    ) -> CalphadRun:
        """Writes the space, or `size` alloys of it, as a pool with equilibria from a TDB file.

        `temperature` has its unit, like "1173K" or "900C". `melting` adds solidus and liquidus.
        `say` is told, before the work starts, what the database has not assessed.
        """
        from alloyloop.flows.studies.calphad import CalphadOptions, calphad

        left_out = names(suspend, "suspend")
        options = CalphadOptions(size, melting, left_out, overwrite, workers, scheduler)
        return calphad(
            self._workspace, Path(database), temperature, Path(output), options, say, progress
        )
