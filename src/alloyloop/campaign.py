"""The public API of a campaign: the commands as methods, for notebooks and scripts."""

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
    """An alloy-discovery campaign, which lives in a folder with its campaign.toml and its record.

    Get one from `Campaign.create` or `Campaign.open`. It has a method for each command, and `ask`,
    `tell` and `table` for notebooks.

    ```python
    campaign = Campaign.create("light-fcc", "Al-Co-Ni", maximize="hardness", max_batches=3)
    while len(batch := campaign.ask()):
        campaign.tell(batch.assign(hardness=measure(batch), phase="FCC"))
    campaign.table("pareto")
    ```

    - Any method raises `Refusal` if the campaign's files cannot be read. One that records
      something also does so while the database may lack events, until `resume`.
    - Where a list of names is expected, one string is one name.
    - A sample may be named by its id, or by the lab's own name for it.
    - A `reason` is kept in the history, with the user. One that is required may not be blank.
    - A campaign stays in its folder when the working directory changes. A path that you pass is
      relative to the working directory at that call.
    - `backtest`, `compare_seeds` and `calphad` start processes, so a script needs
      `if __name__ == "__main__":` or `workers=1`.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def __repr__(self) -> str:
        return f"Campaign.open({self._workspace.shown!r})"

    @classmethod
    def open(cls, path: str | Path, user: str | None = None) -> Self:
        """Opens the campaign in an existing folder.

        Args:
            path: The folder that has the campaign.toml.
            user: Who the history names. By default it is `ALLOYLOOP_USER`, or the login name.

        Returns:
            The campaign.

        Raises:
            Refusal: The folder has neither a campaign.db nor a readable campaign.toml.
        """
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
        """Writes a commented campaign.toml in a new folder, and opens the campaign.

        Most arguments are named for the keys of campaign.toml that they set.

        Args:
            path: The folder to create.
            elements: The elements of the alloys, as a list or as one string like `"Al-Co-Ni"`.
            maximize: The properties to make as large as possible.
            minimize: The properties to make as small as possible.
            from_file: A table of earlier results to draft the spec from. It is not imported.
            unit: `"at%"`, `"wt%"`, `"atomic fraction"` or `"mass fraction"`.
            balance: The element that makes up the rest of each alloy.
            family: A shipped family, like `"stainless steel"`. It gives the elements, bounds, rules
                and treatments that the other arguments leave out.
            like: A grade to search around, like `"4140"`.
            alloy: One fixed alloy, like `"IN718"`, so that only treatments vary.
            batch_size: The number of samples in a batch.
            max_batches: The number of batches after which the campaign ends.
            step: The spacing of the grid of compositions, in `unit`.
            pool: A file of candidate alloys, in place of a grid.
            phases: The single phases that count as feasible, like `"FCC"`.
            lab: The kind of lab: `"folder"`, `"table"` or `"simulated"`.
            seed: The seed of all random choices.
            process: The columns of `from_file` that are treatments.
            condition: The columns of `from_file` that are test conditions.
            ignore: The columns of `from_file` that make no difference.
            review: Is called with a `DraftReport` before anything is written. It may return
                `"process"`, `"condition"` or `"ignore"` by header, and the spec is drafted again.
            limit: Limits, each like `"strength >= 300 MPa"`.
            prices: The price per kg of each element. An objective or limit named `cost` is computed
                from them. A missing price is marked in the file, and must be filled in there.
            ask_prices: Is called with the elements that lack a price, and returns those it knows.

        Returns:
            The new campaign. Nothing is proposed until `step` or `ask`.

        Raises:
            Refusal: The folder has a campaign already, or the arguments do not make a valid spec.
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
    def demo(cls, path: str | Path, alloy: str = "aluminium") -> Self:
        """Creates a campaign on a simulated lab, ready to `run`, or opens it if it exists.

        Args:
            path: The campaign's folder.
            alloy: "aluminium" seeks an aged Al-Mg-Si alloy that beats AA6061-T6, with melts and
                coupons. "high-entropy" seeks a hard, light, single-phase FCC alloy.

        Returns:
            The campaign. Every result in it is simulated.

        Raises:
            Refusal: If there is no such demo, or the folder holds another campaign.
        """
        creation.create_demo(Path(path), alloy)
        return cls.open(path)

    def ask(self, force: bool | int = False) -> "DataFrame":
        """Runs one tick, and returns the samples that the lab should make and measure.

        A sample is returned again until it has all its results or a status, and the next batch
        waits for it. `ask` warns of samples that have only some of their results, and of each
        problem that `status` lists. It needs pandas.

        Args:
            force: True proposes a batch although results are awaited. A number is its size.

        Returns:
            A row for each awaited sample, with the columns of the batch sheet. The columns for
            results are blank. There are no rows if nothing is awaited, as at the campaign's end.

        Raises:
            Refusal: The tick refused something, the campaign is on hold, or all awaited samples
                need `approve`.
        """
        return ask_tell.ask(self._workspace, force)

    def tell(
        self,
        results: Results,
        supersede: bool = False,
        reason: str = "",
        skip_bad_rows: bool = False,
    ) -> Message:
        """Records results, by the same rules as a result file.

        The rows are stored as a CSV file named `told-HASH.csv`, so messages call the first of them
        row 2. Telling the same rows twice records them once.

        Args:
            results: A data frame, a list of mappings or one mapping. Each row names its sample by
                `sample_id`, or gives a composition.
            supersede: Whether these values replace recorded ones that they contradict.
            reason: Why, for the history.
            skip_bad_rows: Whether to take the good rows if others would refuse them all.

        Returns:
            What was new, and what these samples still lack. It has `new_values`, `new_samples`,
            `missing`, and the `file` that `withdraw_file` takes.

        Raises:
            Refusal: A row cannot be read, fits no sample, or contradicts the record. No value is
                recorded then.
        """
        return ask_tell.tell(self._workspace, results, supersede, reason, skip_bad_rows)

    def table(self, name: str = "samples") -> "DataFrame":
        """Returns a table of `export` as a data frame. It needs pandas.

        Args:
            name: The table, like `"samples"`, `"pareto"` or `"replicates"`. `export` lists all.

        Returns:
            The table, with numbers as numbers, ids as text, and blanks as missing values.

        Raises:
            Refusal: There is no such table.
        """
        return frames.table(self._workspace, name)

    def step(self, force: bool | int = False, call: Caller = directly) -> TickReport:
        """Runs one tick: takes in results, and proposes and sends the next batch if it is due.

        It never waits for the lab, and records nothing if nothing has changed.

        Args:
            force: True proposes a batch although results are awaited. A number is its size.
            call: Runs each stage, for a progress display. It gets the stage's name and a function,
                and must return what that function returns.

        Returns:
            What was done and what was refused. A refused file does not stop the rest of the tick.

        Raises:
            Refusal: `force` is not a valid size, or the campaign's first campaign.toml is refused.
        """
        return Tick(self._workspace, force).run(call)

    def run(
        self,
        watch: Callable[[TickReport], None] = lambda report: None,
        say: Callable[[str], None] = lambda message: None,
    ) -> bool:
        """Runs ticks until the campaign ends, as a Prefect flow.

        Args:
            watch: Is called with the report of each tick.
            say: Is called with messages on the start of the Prefect server.

        Returns:
            True if the campaign finished, and False if it could not get there.

        Raises:
            Refusal: The database is missing, or the Prefect server cannot be reached.
        """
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
        """Returns the campaign's state, what is awaited, the best alloys, and what to do next.

        Returns:
            The same keys as `status --json`. Nothing is recorded.
        """
        return overview.status(self._workspace)

    def missing_events(self) -> str:
        """Says why the database may lack events, as after a restore from a backup.

        Returns:
            The cause and the command that fixes it, or an empty string if no event is missing.
        """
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
        """Records the results or earlier data in a file, by the same rules as the inbox.

        Args:
            path: A table (CSV, xlsx, xls or ods), or an instrument's own file.
            supersede: Whether its values replace recorded ones that they contradict.
            reason: Why, for the history.
            skip_bad_rows: Whether to take the good rows if others would refuse the file. The
                history says which were left out, and why.
            sample: The sample that an instrument's own file is about, if the file does not say.

        Returns:
            What was new, and what the file's samples still lack. It has `new_values`,
            `new_samples` and `missing`.

        Raises:
            Refusal: The file cannot be read, or has bad rows, which `row_faults` lists. No value is
                recorded then.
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
        """Shows how `import_file` would read each column and row of a file. Records nothing.

        Args:
            path: A table, or an instrument's own file.
            supersede: Whether its values would replace recorded ones that they contradict.
            skip_bad_rows: Whether bad rows would be left out.
            sample: The sample that an instrument's own file is about, if the file does not say.

        Returns:
            A summary, each column's role with the reason, and each row's sample and values.

        Raises:
            Refusal: `import_file` would refuse the file, or campaign.toml is refused.
        """
        return importing.dry_run(self._workspace, Path(path), supersede, skip_bad_rows, sample)

    def attach(self, sample: str, *files: str | Path, reason: str = "") -> Message:
        """Keeps files with a sample, such as micrographs or reports. No value is read from them.

        Args:
            sample: The sample that the files belong to.
            *files: The paths of the files.
            reason: Why, for the history.

        Returns:
            What was attached. It warns of a file that seems to belong to another sample.

        Raises:
            Refusal: The sample is unknown, a file is unreadable or too large, or the campaign is on
                hold. No file is attached then.
        """
        return attachments.attach(self._workspace, sample, [Path(file) for file in files], reason)

    def suggest_phases(self, *samples: Names, batch: int | None = None) -> PhaseSuggestions:
        """Returns the phase labels that the attached X-ray patterns suggest. Records nothing.

        Without samples or a batch, it takes every sample that has a pattern and no phase label.

        Args:
            *samples: The samples to look at.
            batch: The number of a batch, to look at all its samples.

        Returns:
            Each sample's suggestion and indexed patterns, which `pattern_in_words` describes.

        Raises:
            Refusal: A sample or the batch is unknown.
        """
        from alloyloop.flows.patterns import suggestions

        ids = all_names(samples, "samples")
        return suggestions(self._workspace, ids, batch)

    def accept_phases(self, *samples: Names, batch: int | None = None, reason: str) -> Message:
        """Records what `suggest_phases` gives as phase labels. A label that exists stays.

        Args:
            *samples: The samples to label. By default, all that have a pattern and no label.
            batch: The number of a batch, to label all its samples.
            reason: Why, for the history.

        Returns:
            The new labels. It warns of each sample that got none, with the reason.

        Raises:
            Refusal: There is no suggestion to accept, or the campaign is on hold.
        """
        from alloyloop.flows.patterns import accept

        ids = all_names(samples, "samples")
        return accept(self._workspace, ids, batch, reason)

    def note(self, text: str, sample: str | None = None) -> Message:
        """Keeps a remark in the record.

        Args:
            text: The remark, of up to 10,000 characters.
            sample: The sample that it is about. By default it is about the whole campaign.

        Returns:
            The remark as the history shows it.

        Raises:
            Refusal: The text is empty or too long, the sample is unknown, or the campaign is on
                hold.
        """
        return attachments.note(self._workspace, text, sample)

    def export(
        self, output: str | Path | None = None, table: str = "samples", as_json: bool = False
    ) -> str:
        """Returns one of the campaign's tables as text, or writes it to a file.

        Args:
            output: A file to write. Its ending chooses the format: .csv, .xlsx or .json. An .eln
                file gets the whole campaign, for a lab notebook.
            table: One of `samples`, `pareto`, `replicates`, `predictions`, `sheet`, `weigh-out`,
                `cutting-list`, `furnace-list`, `tests`, `nimo-candidates` and `nimo-proposals`.
            as_json: Whether the text is JSON, and not CSV.

        Returns:
            The text, or an empty string if it went to `output`.

        Raises:
            Refusal: There is no such table, or `output` has another ending or belongs to the
                campaign.
        """
        return exports.export(self._workspace, table, output, as_json)

    def report(self, output: str | Path | None = None, figures: str | Path | None = None) -> Path:
        """Writes the campaign's report, as one HTML page that needs no network.

        Args:
            output: The file to write. By default it is report.html in the campaign's folder.
            figures: A folder that gets each figure as SVG with its data as CSV, and a methods
                paragraph.

        Returns:
            The path of the page.

        Raises:
            Refusal: A path belongs to the campaign's own files.
        """
        from alloyloop.flows.reporting.publication import write_report_and_figures
        from alloyloop.flows.reporting.report import write_report

        if figures:
            return write_report_and_figures(self._workspace, output, figures)
        return write_report(self._workspace, output)

    def insights(self) -> Insights:
        """Returns what the models have learnt, and how good they are. Records nothing.

        Returns:
            The same keys as `insights --json`.
        """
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
        """Finds an aim composition, and the widest window in which heats meet every limit.

        Nothing is recorded unless `order` is true.

        Args:
            sample: The sample whose alloy is the aim. By default the aim is the best of the space.
            pass_rate: The share of the heats that must meet every limit.
            output: An HTML file to write the data sheet to.
            order: Whether to order the confirmation heats.
            reason: Why, for the history. It is needed with `order`.

        Returns:
            The aim, its window and the confirmation heats, which `data_sheet_tables` puts in words.

        Raises:
            Refusal: The spec or the results do not allow a qualification, or there is no heat to
                order.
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
        """Replaces or withdraws a sample's values. The history keeps the old ones.

        Args:
            sample: The sample. A melt's id corrects its analysis, its notes or its failure.
            values: The new values by property, like `{"hardness": 4.7}`. Each replaces all the
                replicates. Repeating an implausible value confirms it.
            reason: Why, for the history.
            withdraw: The properties whose values to take back, with the deviations in their rows.
            only: The old value of the one replicate to change.

        Returns:
            Each old and new value. It warns if a new one is implausible.

        Raises:
            Refusal: The sample or a property is unknown, a value cannot be read, or there is no
                such value to change.
        """
        new, gone = cells(values, "values"), names(withdraw, "withdraw")
        return decisions.correct(self._workspace, sample, new, gone, only, reason)

    def confirm(
        self, *samples: Names, reason: str, only: float | str | None = None, all: bool = False
    ) -> Message:
        """Says that implausible values are right, so that the models and the ranking use them.

        Args:
            *samples: The samples whose values are right. A property's name among them limits the
                confirmation to that property.
            reason: Why, for the history.
            only: The value of the one replicate to confirm.
            all: Whether to confirm those of every sample, in place of naming samples.

        Returns:
            The values that were confirmed.

        Raises:
            Refusal: A named sample has no such withheld value. Nothing is confirmed then.
        """
        words = all_names(samples, "samples")
        return decisions.confirm(self._workspace, words, only, all, reason)

    def withdraw_file(self, name: str, *, reason: str) -> Message:
        """Takes back all that came from a file, or from one call of `tell`.

        Values that other files give too still count, and those that it superseded count again.

        Args:
            name: The file's name, which stands for all files of that name, or at least the first 8
                characters of its hash.
            reason: Why, for the history.

        Returns:
            How many values were withdrawn and restored.

        Raises:
            Refusal: No such file is recorded, or the name fits the attachments of several samples.
        """
        return decisions.withdraw_file(self._workspace, name, reason)

    def approve(self, *, reason: str = "", reject: Names = (), replace: bool = True) -> Message:
        """Approves the samples and tests that are waiting. The next `step` sends them.

        Args:
            reason: Why, for the history. It is needed with `reject`.
            reject: What to leave out: samples, melts, or single tests written as `SAMPLE:TEST`.
            replace: Whether the next `step` proposes others for the rejected ones. The batch then
                waits until those are approved too.

        Returns:
            What was approved and rejected. It warns if results have come since the batch was
            proposed.

        Raises:
            Refusal: Nothing awaits approval, something in `reject` does not, or the campaign is on
                hold.
        """
        rejected = names(reject, "reject")
        why = required(reason) if rejected else reason
        return decisions.approve(self._workspace, why, rejected, replace)

    def repropose(self, *, reason: str = "") -> TickReport:
        """Withdraws the batch that awaits approval, and proposes again from all that is known now.

        The new samples have new ids and need approval, and may be the same alloys. Samples that a
        person added or approved stay.

        Args:
            reason: Why, for the history.

        Returns:
            The report of the tick that proposed again.

        Raises:
            Refusal: No proposed sample awaits approval, campaign.toml is refused, or the campaign
                is on hold.
        """
        return decisions.repropose(self._workspace, reason)

    def cancel(self, *samples: Names, reason: str, test: str | None = None) -> Message:
        """Stops waiting for samples, or for one of their tests. An instrument is not told.

        A cancelled sample is no evidence, and is not proposed again. A late result is still
        recorded.

        Args:
            *samples: The samples. A melt stands for its pending coupons.
            reason: Why, for the history.
            test: The name of the ordered test to cancel, in place of the samples themselves.

        Returns:
            What was cancelled.

        Raises:
            Refusal: A sample or test is not awaited, or the campaign is on hold.
        """
        ids = all_names(samples, "samples")
        why = required(reason)
        if test:
            return decisions.record_decision(
                self._workspace, why, partial(orders_cancelled, name=test, samples=ids)
            )
        return decisions.record_decision(self._workspace, why, partial(cancelled, names=ids))

    def order(self, test: str, *samples: Names, reason: str) -> Message:
        """Orders an expensive test for samples of your own choice. The next `step` sends it.

        Args:
            test: The name of one of the spec's `[[tests]]`.
            *samples: The samples to test, in addition to those that the optimiser chooses.
            reason: Why, for the history.

        Returns:
            What was ordered.

        Raises:
            Refusal: The test is unknown, a sample has had it or has not been made, or the campaign
                is on hold.
        """
        ids = all_names(samples, "samples")
        why = required(reason)
        return decisions.record_decision(
            self._workspace, why, partial(ordered, name=test, samples=ids)
        )

    def remake(
        self, sample: str, *, reason: str, new_melt: bool | None = None, count: int = 1
    ) -> SampleMessage:
        """Orders a sample again, under a linked id like `LF-001-02-R1`.

        The original keeps its results, and is cancelled if it is still pending.

        Args:
            sample: The sample. The id of a melt that gave no result has it cast again.
            reason: Why, for the history.
            new_melt: With `[melts]`, True orders a new melt, and False another coupon of the same
                one. The default is a new melt, unless the coupon was lost from a good melt.
            count: How many repeats to order, up to 50.

        Returns:
            What was ordered, with the new ids in `sample_ids`.

        Raises:
            Refusal: The sample is unknown or is already being remade, its melt cannot give another
                coupon, or the campaign is on hold.
        """
        return decisions.remake(self._workspace, sample, reason, new_melt, count)

    def add(self, formula: str, treatment: Values | None = None, *, reason: str) -> SampleMessage:
        """Adds an alloy of your own to the open batch, or to the next one if that is due.

        Args:
            formula: The alloy in the space's unit, like `"Al10Co30Ni60"` or `"Ni-14Cr-4.5Al"`. With
                `[melts]`, the id of a melt or of a coupon adds another coupon of that melt.
            treatment: The process settings by name. A coupon has the named one's other settings.
            reason: Why, for the history.

        Returns:
            What was ordered, with the new id in `sample_id`. The alloy may break the spec's bounds
            and constraints, and the message then warns of that.

        Raises:
            Refusal: The formula cannot be read, the treatment is left open, the campaign has that
                sample already, or it is on hold.
        """
        return decisions.add_alloy(self._workspace, formula, cells(treatment, "treatment"), reason)

    def melts(self) -> list[StockedMelt]:
        """Lists the melts, each with its coupons and how many more it can give.

        Returns:
            The melts, oldest first.

        Raises:
            Refusal: The spec has no `[melts]`.
        """
        return overview.melts(self._workspace)

    def mark_used_up(self, *melts: Names, reason: str = "") -> Message:
        """Says that nothing is left of some melts, so that no more coupons are planned from them.

        Their coupons that have not gone out are withdrawn.

        Args:
            *melts: The melts. A coupon stands for its melt.
            reason: Why, for the history.

        Returns:
            What was marked and withdrawn. It warns of coupons that are still awaited.

        Raises:
            Refusal: The spec has no `[melts]`, a melt is unknown, or the campaign is on hold.
        """
        ids = all_names(melts, "melts")
        return decisions.record_decision(
            self._workspace, reason, partial(stock_changed, names=ids, used_up=True)
        )

    def mark_in_stock(self, *melts: Names, reason: str = "") -> Message:
        """Says that the lab has some melts, so that coupons may be planned from them.

        Args:
            *melts: Imported melts, or ones that were marked used up. A coupon stands for its melt.
            reason: Why, for the history.

        Returns:
            What was marked.

        Raises:
            Refusal: The spec has no `[melts]`, a melt is unknown or failed, or the campaign is on
                hold.
        """
        ids = all_names(melts, "melts")
        return decisions.record_decision(
            self._workspace, reason, partial(stock_changed, names=ids, used_up=False)
        )

    def resume(self, *, reason: str) -> Message:
        """Lifts the hold on a campaign that was restored, copied or made anew.

        It replays the events that the database lacks, and retires the ids that are in doubt.
        Nothing more is proposed in the batch of a retired id. A copy of the events that does not
        fit the database is kept as `campaign.events.N.jsonl`.

        Args:
            reason: Why, for the history.

        Returns:
            What was replayed and retired. Its `sample_ids` may have gone out already, and it warns
            of events that could not be replayed.

        Raises:
            Refusal: The campaign is not on hold.
        """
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
        """Returns the recorded events, or those that match all the given filters.

        Args:
            sample: Only events about this sample or melt.
            batch: Only events about samples of this batch.
            kind: Only events of this `EventKind`, like `"corrected"`.
            since: The first date or time, like `"2025-03-01"`. A time is in UTC by default.
            until: The last date or time. A date includes its whole day.

        Returns:
            The events, oldest first, each with its user, reason and facts.

        Raises:
            Refusal: The sample or the kind is unknown, or a time cannot be read.
        """
        return history.history(self._workspace, sample, batch, kind, since, until)

    def explain(self, sample: str) -> Explanation:
        """Says why a sample was made, by what was known then, and what was measured afterwards.

        Args:
            sample: The sample.

        Returns:
            The same keys as `explain --json`.

        Raises:
            Refusal: The sample is unknown.
        """
        return audit.explain(self._workspace, sample)

    def verify(
        self,
        head: str | None = None,
        progress: Progress = lambda done, total: None,
        *,
        strict: bool = False,
        workers: int | None = 1,
    ) -> Verification:
        """Checks the hash chain, the tables and the attachments, and replays every proposal.

        Args:
            head: At least the start of a head hash that you noted earlier. The record must have it.
            progress: Is called with the number of proposals that are checked, and their total.
            strict: Whether to refuse a proposal that cannot be replayed here, as after an upgrade.
            workers: How many processes to use. None uses every core.

        Returns:
            The head hash, and the counts of events and replayed proposals.

        Raises:
            Refusal: A check failed. It names the first difference.
        """
        return audit.verify(self._workspace, head, progress, strict, workers)

    def backup(self, output: str | Path | None = None) -> Path:
        """Copies the database, with the attachments in a folder beside it. It is safe at any time.

        Args:
            output: A new file, or a folder. By default it is the campaign's folder `backups`.
                In a folder, the copy is named for the last event and its hash, and all copies
                share one folder of attachments.

        Returns:
            The path of the copy.

        Raises:
            Refusal: The file exists, nothing is recorded yet, or an attachment is lost.
        """
        return self._workspace.backup(output)

    def predict(self, formulas: Alloys, treatment: Values | None = None) -> list[Prediction]:
        """Predicts each property with its 90% interval, and the phase probability, for any alloys.

        Args:
            formulas: The alloys. A sample's id gives an answer that uses that sample's own results,
                and a melt's id predicts another coupon of it.
            treatment: Process settings, and test conditions that a `where` names, by name.

        Returns:
            The predictions, in the order of the input. An alloy whose treatment is left open gets
            one for each treatment.

        Raises:
            Refusal: An alloy or a setting cannot be read, or there are too few results and no prior
                knowledge.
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
        """Runs repeated campaigns on known results, to compare seeding strategies and policies.

        Run i picks what a new campaign with the seed `seed + i` picks. Its score is the share of
        the space's hypervolume that it has reached.

        Args:
            repeats: How many campaigns to run for each pair of a strategy and a policy.
            strategies: The seeding strategies. By default it is the spec's.
            policies: The policies. By default it is the spec's.
            batches: How many batches each campaign has. By default it is the spec's `max_batches`.
            goal: The share of the hypervolume that counts as a success.
            output: The folder for plots, and for checkpoints to resume from. By default it is
                beside the campaign's folder.
            workers: How many processes to use. None uses every core.
            scheduler: The address of a Dask scheduler, to do the work on a cluster.
            progress: Is called with the number of finished runs, and their total.

        Returns:
            The scores of each pair, batch by batch.

        Raises:
            Refusal: The lab is neither `table` nor `simulated`, or an argument is not valid.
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
        """Compares seeding strategies, which choose the first batch.

        Without known results, it compares only their spread in composition and descriptors.

        Args:
            repeats: How many first batches to draw with each strategy.
            strategies: The strategies. By default, all that apply.
            size: The number of samples in each batch. By default it is the spec's `batch_size`.
            output: The folder for the plots. By default it is beside the campaign's folder.
            workers: How many processes to use. None uses every core.
            progress: Is called with the number of finished draws, and their total.

        Returns:
            The distribution of each score, for each strategy.

        Raises:
            Refusal: A strategy is unknown, or the space has too few untried candidates.
        """
        from alloyloop.flows.studies.seeds import compare_seeds

        chosen = names(strategies, "strategies")
        return compare_seeds(self._workspace, repeats, chosen, size, output, workers, progress)

    def downselect(self, size: int, output: str | Path) -> None:
        """Writes a pool file of alloys that represent the design space: its medoids.

        Args:
            size: How many alloys to keep.
            output: The file to write.

        Raises:
            Refusal: The space has too few candidates, or `output` belongs to the campaign.
        """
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
        """Writes the design space as a pool file, with equilibrium phases from a CALPHAD database.

        It needs pycalphad.

        Args:
            database: A TDB file.
            temperature: The temperature with its unit, like `"1173K"` or `"900C"`.
            output: The pool file to write.
            size: How many alloys of the space to compute. By default, all.
            melting: Whether to add the solidus and the liquidus.
            suspend: The phases to leave out of the calculation.
            overwrite: Whether to replace an `output` that was edited, or is no earlier run's.
            workers: How many processes to use. None uses every core.
            scheduler: The address of a Dask scheduler, to do the work on a cluster.
            say: Is told, before the work starts, what the database has not assessed.
            progress: Is called with the amount of work that is done, and its total.

        Returns:
            A summary of the calculation.

        Raises:
            Refusal: pycalphad is not installed, the database cannot be read or lacks an element, or
                `output` may not be replaced.
        """
        from alloyloop.flows.studies.calphad import CalphadOptions, calphad

        left_out = names(suspend, "suspend")
        options = CalphadOptions(size, melting, left_out, overwrite, workers, scheduler)
        return calphad(
            self._workspace, Path(database), temperature, Path(output), options, say, progress
        )
