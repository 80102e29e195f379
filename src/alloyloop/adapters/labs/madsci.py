"""An instrument behind a MADSci REST node: one action for each sample.

An action is created, which gives its id, and then started. The node forgets an id once it is
started and forgets everything when it restarts, so an id can never make two samples.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from pydantic import Field, JsonValue

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.http import ATTEMPTS, HttpFault, Oversized
from alloyloop.adapters.labs.echoes import Echoes
from alloyloop.adapters.labs.madsci_action import (
    Action,
    missing_elements,
    missing_melt_fields,
    missing_variables,
    mistaken_unit,
)
from alloyloop.adapters.labs.protocol import LabDown, Outcome, Specimen
from alloyloop.adapters.labs.quotes import explanation, with_quote, without_figures
from alloyloop.adapters.labs.remote import (
    SAMPLE_ID,
    RemoteSettings,
    field,
    melt_fields,
    order_values,
    texts,
)
from alloyloop.adapters.labs.result_rows import result_rows
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder
from alloyloop.domain.spec.campaign import Spec

_UNDER_WAY = ("not_started", "running", "paused")
_OUT_OF_ORDER = ("errored", "stopped", "disconnected", "waiting_for_config")
"""The states of a node that last until someone resets it."""
_HELD = {"locked": "unlocked", "paused": "resumed"}
"""For each state in which a person holds a node, the word for releasing it."""
_NO_ROUTE = (404, 405, 501)
"""The statuses of a server that does not offer the requested path or method."""
_NODE_FAULTS = (None, 401, 403, 429, 502, 503, 504)
"""Statuses that are about the whole node, and not about one action."""
_ADVICE = {
    401: "Check lab.token_env and its variable.",
    403: "Check lab.token_env and its variable.",
    404: "Check lab.url and lab.action.",
    405: "Check lab.url and lab.action.",
    422: "Check that lab.arguments and lab.constants are what the action takes.",
}


class MadsciSettings(RemoteSettings):
    """A lab of kind `madsci` runs one action on a MADSci REST node for each sample.

    Before a tick sends a sample, it checks the action against the node's `GET /info`. Nothing is
    sent in these cases, and `status` says what to change:

    - The node has no such action.
    - The action does not declare an argument or a constant that it would be given.
    - The action requires an argument that is not given, or a file.
    - `arguments` leaves out an element or a process variable.
    - The action's `unit` would stay at the other unit of composition.

    The action returns a JSON object, or a list of objects for replicates. Each is read like a row
    of a result file. `"status": "failed"` means that the alloy could not be made. If the result
    repeats `sample_id`, a campaign that was created again notices what the node has made.

    The action may also return files: a CSV file, a workbook, or a zip of them, up to 50 MB and 500
    files. They are kept in the campaign's `returned/`, and are read for the values that the JSON
    lacks. Tables that name no result are skipped. Numbered files, like `hv_1.csv` and `hv_2.csv`,
    are replicates. Other files must not disagree with each other.
    """

    action: Annotated[str, Field(pattern=r"^[\w-]+$")] = "make_sample"
    """The name of the node's action that makes and measures a sample.

    The lab of a test must name its own action.
    """
    arguments: dict[str, str] | None = None
    """For each argument of the action, the value of the sample that it is given.

    An example is `{ name = "sample_id", recipe = "composition" }`. These values exist:

    - `sample_id`, and the number of its `batch`.
    - `composition`, `fractions`, `formula`, or the symbol of one element. These are in the space's
      unit: in a wt% space they are wt%, mass fractions and a formula like `Ni-14Cr`.
    - `unit`, which is `"at%"` or `"wt%"`.
    - `at_percent` and `wt_percent`: the composition in that unit, whatever the space's unit is. For
      a node that knows only at%, write `composition = "at_percent"`.
    - `treatment`, or the name of one process variable. A variable that does not apply to the sample
      is left out of `treatment`, and is null by itself.
    - `melt_id`, the melt that the sample is cut from.
    - `new_melt`, which is true if the melt is to be cast for this sample.

    By default the action gets `sample_id` and `composition`. It also gets `treatment` if there are
    process variables, and `melt_id` and `new_melt` with `[melts]`. In a wt% space it gets `unit`
    too, if it declares that argument. By default the action of a test gets `sample_id`, and with
    `[melts]` also `melt_id` if it declares that argument.

    An action with `**kwargs` gets undeclared arguments as `var_kwargs`. Fields inside an argument
    are not checked.
    """
    constants: dict[str, JsonValue] = Field({})
    """Arguments that are the same for every sample, like `{ grams = 20 }`.

    A process variable with one level need not be in `arguments` if a constant, or a default of the
    action, has the same name and value.
    """


class MadsciLab:
    """A lab that makes each sample by one action on a MADSci REST node."""

    cuts_coupons = True

    def __init__(self, spec: Spec, folder: Path) -> None:
        self._spec, self._settings = spec, lab_settings(MadsciSettings, spec)
        self._node = self._settings.endpoint()
        usual = ["sample_id", "composition"]
        if spec.process:
            usual.append("treatment")
        self._arguments = self._settings.arguments or {name: name for name in usual}
        sources = order_values(spec, Sample("", 0, {}, {}))
        if unknown := [source for source in self._arguments.values() if source not in sources]:
            raise Refusal(
                f'samples have no "{unknown[0]}".{nearest(unknown[0], sources)}',
                place=Place("lab.arguments"),
            )

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """Creates an action for the first sample that can be sent: {sample id: action id}.

        The mapping is empty while the node is busy, since it would refuse the sample. A node starts
        an action at once, so no coupon is sent while its melt is being cast.
        """
        samples = [
            sample
            for sample in samples
            if not (isinstance(sample, CouponOrder) and sample.being_cast)
        ]
        if not (samples and self._ready()):
            return {}
        if not self._settings.arguments:
            self._complete_default_arguments(samples[0])
        self._check_action(samples)
        sources = order_values(self._spec, samples[0])
        given = self._settings.constants | {
            name: sources[source] for name, source in self._arguments.items()
        }
        body = {"args": given}
        # Even for an action with **kwargs, the node keeps only the declared ones among `args`.
        if self._action and (undeclared := given.keys() - self._action.arguments.keys()):
            body["var_kwargs"] = {name: given[name] for name in sorted(undeclared)}
        try:
            reply = self._node.call("POST", f"/action/{self._settings.action}", body)
        except HttpFault as fault:
            raise self._with_advice(fault) from None
        action = field(reply, "action_id")
        if not (isinstance(action, str) and action.strip(".")):
            raise Refusal("The node's reply to a new action has no action_id.")
        return {samples[0].id: action}

    def start(self, handle: str, samples: Sequence[Sample]) -> None:
        """Starts the action with the id `handle`, unless the node has started it already."""
        path = f"/action/{self._settings.action}/{quote(handle, safe='')}/start"
        for attempt in range(ATTEMPTS + 1):
            # A start whose reply was lost may well have worked, so ask before each try.
            status = self._status(handle)
            if not status:
                raise Refusal("The node's reply about an action's status is malformed.")
            if status not in ("unknown", "not_started"):
                return
            try:
                self._node.call("POST", path, attempts=1)
                return
            except HttpFault as fault:
                if attempt == ATTEMPTS or not fault.is_transient:
                    raise

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """The outcome of the sample's action. Raises `LabDown` if the whole node is at fault."""
        try:
            return self._outcomes(handle, samples)
        except HttpFault as fault:
            if fault.status in _NODE_FAULTS and not isinstance(fault, Oversized):
                raise LabDown(self._with_advice(fault).cause) from None
            raise

    def never_got(self, handle: str, sample: Sample) -> bool:
        """Whether a prepared sample's action was never started."""
        return self._status(handle) in ("not_started", "not_ready")

    def is_free(self) -> bool:
        """Whether the node could take a sample now."""
        return self._ready(attempts=1)

    def sample_ids(self) -> set[str]:
        """The sample ids in the node's history of actions; empty if it cannot give that history."""
        try:
            history = self._node.call("GET", "/action")
        except HttpFault as fault:
            if isinstance(fault, Oversized) or fault.status in (*_NO_ROUTE, 500):
                return set()
            raise self._with_advice(fault) from None
        return {name for text in texts(history) for name in SAMPLE_ID.findall(text)}

    def _complete_default_arguments(self, sample: Sample) -> None:
        """Chooses the arguments to send, for a spec that sets no `lab.arguments`.

        They depend on the kind of sample, and on which arguments the action declares.
        """
        declared = self._action.arguments if self._action else {}
        if isinstance(sample, Specimen):
            self._arguments = {"sample_id": "sample_id"}
            if self._spec.melts and "melt_id" in declared:
                self._arguments["melt_id"] = "melt_id"
        else:
            self._arguments |= {name: name for name in melt_fields(sample)}
        takes_unit = "unit" in declared and "unit" not in self._settings.constants
        if self._spec.space.by_weight and takes_unit:
            self._arguments["unit"] = "unit"

    def _outcomes(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """A list of one outcome, from the status of the action `handle` and its result if any."""
        sample, status = samples[0].id, self._status(handle)
        if status in _UNDER_WAY:
            return [Outcome(sample, under_way=True)]
        if status == "not_ready":
            return [Outcome(sample, not_started=True)]
        if status == "unknown":
            return [Outcome(sample, lost=f"the node has no record of action {handle}")]
        if status not in ("succeeded", "failed", "cancelled"):
            return [Outcome(sample, lost=f"the node's reply about action {handle} is malformed")]
        try:
            reply = self._node.call("GET", f"/action/{quote(handle, safe='')}/result")
        except HttpFault as fault:
            if fault.status in (None, 429):
                raise
            # The node is up, so the fault is this result's, and must not hold up the others.
            cause = f"action {handle} {status}, but the node answers {fault.status} for its result"
            return [Outcome(sample, lost=cause)]
        # An instrument's fault says nothing about the alloy, so it is not recorded as `failed`.
        if status != "succeeded":
            error = field(reply, "errors.0.message")
            return [Outcome(sample, lost=f"action {handle} {status}: {error!s:.200}")]
        try:
            echoes = Echoes(self._spec, samples[0], self._arguments)
            rows = result_rows(field(reply, "json_result"), echoes, self._settings.results)
            file = self._download(handle, needed=not rows) if field(reply, "files") else None
        except HttpFault:
            raise
        except Refusal as refusal:
            return [Outcome(sample, lost=f"the result of action {handle} {refusal.headline}")]
        if not (rows or file):
            return [Outcome(sample, lost=f"the result of action {handle} is empty or malformed")]
        return [Outcome(sample, rows, f"action {handle}", file=file)]

    @cached_property
    def _action(self) -> Action | None:
        """The action as `GET /info` describes it, or None if the server lists no actions.

        MADSci's own nodes always list them, but a server that imitates a node may not.
        """
        try:
            info = self._node.call("GET", "/info")
        except HttpFault as fault:
            if fault.status in _NO_ROUTE:
                return None
            raise self._with_advice(fault) from None
        if not isinstance(info, dict):
            raise Refusal("The node's reply to GET /info is malformed. Check lab.url.")
        return Action.of(info["actions"], self._settings.action) if "actions" in info else None

    def _check_action(self, samples: Sequence[Sample]) -> None:
        """Refuses unless the node's action would make the samples exactly as they were ordered."""
        settings, action, sources = self._settings, self._action, self._arguments.values()
        fixed = (action.defaults if action else {}) | settings.constants
        assumed = settings.built_in | {
            name: value for name, value in fixed.items() if name not in self._arguments
        }
        faults = [
            *(action.mismatches(self._arguments, settings.constants) if action else ()),
            *mistaken_unit(self._spec, sources, assumed),
        ]
        if not isinstance(samples[0], Specimen):
            faults += missing_melt_fields(samples[0], sources)
            faults += missing_elements(self._spec, samples, sources, settings.built_in)
            faults += missing_variables(self._spec, samples, sources, assumed)
        elif "action" not in settings.model_fields_set or "sample_id" not in sources:
            faults.append("A test's lab must name its action, and give it the sample_id.")
        if faults:
            heading = "Nothing is sent, because the node would not do what the record says."
            raise Refusal("\n".join([heading, *faults]))

    def _ready(self, attempts: int = ATTEMPTS) -> bool:
        """Whether the node is ready for an action. Refuses if it is out of order or on hold."""
        try:
            state = self._node.call("GET", "/status", attempts=attempts)
        except HttpFault as fault:
            if fault.is_transient:
                raise
            return True  # The node does not say; creating the action will tell.
        if faults := [name.replace("_", " ") for name in _OUT_OF_ORDER if field(state, name)]:
            raise Refusal(
                f"The node takes no samples: its status is {', '.join(faults)}. "
                "They go out once it has been reset."
            )
        if held := [name for name in _HELD if field(state, name)]:
            raise Refusal(
                f"The node takes no samples: it is {' and '.join(held)}. They go out once it has "
                f"been {' and '.join(_HELD[name] for name in held)}."
            )
        return field(state, "ready") is not False

    def _status(self, handle: str) -> str:
        """The node's status word for an action, or "" if the reply has none."""
        reply = self._node.call("GET", f"/action/{quote(handle, safe='')}/status")
        return reply if isinstance(reply, str) else str(field(reply, "status") or "")

    def _download(self, handle: str, needed: bool) -> tuple[str, bytes] | None:
        """The name and bytes of a zip of the action's files. MADSci zips even a single file.

        If the node cannot give it, the result is None, or a refusal if the file is `needed`.
        """
        path = f"/action/{quote(handle, safe='')}/download"
        try:
            return "files.zip", self._node.request("GET", path, max_bytes=MAX_BYTES).content
        except HttpFault as fault:
            if fault.status in (None, 429) and not isinstance(fault, Oversized):
                raise
            if needed:
                raise Refusal(
                    f"is a file that cannot be fetched ({fault.status or 'too large'})"
                ) from None
            return None

    def _with_advice(self, fault: HttpFault) -> Refusal:
        """A refusal with the fault's cause, the setting to check, and the node's own reason."""
        message = f"{fault.cause} {_ADVICE.get(fault.status or 0, '')}".strip()
        return Refusal(with_quote(message, without_figures(explanation(self._node, fault.content))))
