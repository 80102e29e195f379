"""A LIMS or any other HTTP service: one request submits a sample, and one asks for its result.

Such a service may make a sample each time that it is asked. So a sample is submitted only by the
process that has just recorded that it will be, and again only if it certainly did not arrive.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.http import ATTEMPTS, HttpFault, Oversized
from alloyloop.adapters.labs.protocol import NotSent, Outcome, Specimen, Ticket
from alloyloop.adapters.labs.remote import SAMPLE_ID, field, offered, specimens, texts
from alloyloop.adapters.labs.service_settings import JOB, ServiceSettings
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold

_UNCONFIRMED = ", unconfirmed"
_AS_JOB = ", job "
"""A handle is the sample's id with one of these, or alone once the service has confirmed it."""
_UNKNOWN = (404, 410)
_NOT_YET = (202, 204)


class _NoRecord(Refusal):
    """The service does not know the sample."""


class ServiceLab:
    def __init__(self, spec: Spec, folder: Path) -> None:
        self._spec, self._settings = spec, lab_settings(ServiceSettings, spec)
        self._service = self._settings.endpoint()
        self._unsent: set[str] = set()
        """The handles that this very object has made, and not yet submitted."""
        self._doubt = ""
        known = [*self._values(Sample("", 0, {}, {}))]
        for key, request in (("submit", self._settings.submit), ("result", self._settings.result)):
            if unknown := sorted(request.placeholders - {*known, *[JOB] * (key == "result")}):
                hint = nearest(unknown[0], known)
                raise Refusal(f'lab.{key}: samples have no "{unknown[0]}".{hint}')

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """One at a time, so that a crash leaves at most one sample in doubt."""
        if self._doubt:
            raise Refusal(self._doubt)
        if self._settings.submit.body is not None and (untold := [*self._settings.untold(samples)]):
            raise Refusal(
                f"lab.submit: nothing is sent, because the service would not be told "
                f'{", ".join(untold)}. Add it to the body, like "{{{untold[0]}}}".'
            )
        self._check_is_new(samples[0])
        self._unsent.add(handle := samples[0].id + _UNCONFIRMED)
        return {samples[0].id: handle}

    def start(self, handle: str, samples: Sequence[Sample]) -> Ticket | None:
        sample, submit = samples[0], self._settings.submit
        first = handle in self._unsent
        if first or submit.idempotent:
            self._unsent.discard(handle)
            try:
                return self._submitted(sample)
            except HttpFault as fault:
                if submit.idempotent and fault.status != 409:
                    raise
                if fault.had_no_effect:
                    raise NotSent(str(fault)) from None
                self._doubt = f"{sample.id} may not have arrived, so the rest wait. {fault}"
            except Refusal as fault:  # There is no token.
                raise NotSent(str(fault)) from None
        if not submit.job:
            with suppress(Refusal):
                self._ask(sample, "", confirmed=False)
                self._doubt = ""
                return Ticket(sample.id)
        return None

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        sample, job = samples[0], handle.partition(_AS_JOB)[2]
        confirmed = handle != sample.id + _UNCONFIRMED
        doubt = "it is not known whether its submission arrived"
        if self._settings.submit.job and not job:
            return [Outcome(sample.id, lost=doubt)]
        try:
            return [outcome] if (outcome := self._ask(sample, job, confirmed)) else []
        except _NoRecord as cause:
            hint = f'. If that only means "not yet", set lab.result.waiting_codes = [{cause}]'
            lost = f"the service has no record of it ({cause}){hint}" if confirmed else doubt
        except HttpFault as fault:
            # With any other status the service is up, and this result must not hold up the rest.
            if fault.status not in (400, 422, 500) and not isinstance(fault, Oversized):
                raise
            lost = f"the service cannot give its result ({fault.status or 'too large'})"
        return [Outcome(sample.id, lost=lost)]

    def _check_is_new(self, sample: Sample) -> None:
        """This also finds a service that is down, before anything is recorded."""
        try:
            known = self._ask(sample, "0", confirmed=True)
        except _NoRecord:
            return
        except HttpFault as fault:
            if fault.status in (None, 401, 403, 429, 502, 503, 504):
                raise
            return
        if known and not (known.lost or known.provisional or self._settings.submit.job):
            raise Refusal(
                f"The service already has a result for {sample.id}, which this campaign has not "
                "sent. If it is of this very alloy, drop it in the inbox; else use `remake`."
            )

    def _submitted(self, sample: Sample) -> Ticket | None:
        submit, values = self._settings.submit, self._values(sample)
        path, body = submit.filled(values)
        if body is None:
            usual = ["composition", "unit", *["treatment"] * bool(self._spec.process)]
            names = ["sample_id", *(["test"] if isinstance(sample, Specimen) else usual)]
            body = {name: values[name] for name in names}
        key = {"Idempotency-Key": json.dumps(f"{sample.id} {values['test']}".strip())}
        attempts = ATTEMPTS if submit.idempotent else 1
        reply = self._service.request(submit.method.upper(), path, body, attempts, key)
        if not submit.job:
            return Ticket(sample.id)
        job = field(self._service.parsed(reply.content), submit.job)
        if isinstance(job, str | int) and 0 < len(str(job)) <= 200:
            return Ticket(f"{sample.id}{_AS_JOB}{job}")
        self._doubt = f'lab.submit.job: the reply for {sample.id} has no "{submit.job}".'
        return None

    def _ask(self, sample: Sample, job: str, confirmed: bool) -> Outcome | None:
        """None while the sample is under way."""
        result = self._settings.result
        path, body = result.filled(self._values(sample) | {JOB: job})
        try:
            reply = self._service.request(result.method.upper(), path, body, most=MAX_BYTES)
        except HttpFault as fault:
            if fault.status in result.waiting_codes and confirmed:
                return None
            if fault.status in (*_UNKNOWN, *result.waiting_codes):
                raise _NoRecord(fault.status) from None
            raise
        found, source = (
            self._service.parsed(reply.content),
            f"the service{f'{_AS_JOB}{job}' * bool(job)}",
        )
        if reply.status in _NOT_YET:
            return None
        if found in ([], {}) or reply.content.strip() in (b"", b"null"):
            if confirmed:
                return None
            raise _NoRecord(reply.status)
        headed = reply.headers.get("content-disposition", "")
        named = {*SAMPLE_ID.findall(f"{headed} {reply.content.decode('latin-1')}")}
        # After a restart, a service may give an old job's number to another sample.
        unnamed = sample.id not in named and (named or (job and not result.jobs_are_unique))
        if found is None:
            is_zip = "zip" in reply.headers.get("content-type", "")
            file = (
                f"result.{'zip' if is_zip else 'xlsx' if reply.content[:2] == b'PK' else 'csv'}",
                reply.content,
            )
            outcome: Outcome | None = Outcome(sample.id, source=source, file=file)
        else:
            outcome = self._outcome(sample, found, source)
        if unnamed and outcome and not outcome.lost:
            advice = (
                ""
                if named
                else ". If no job number is used twice, set lab.result.jobs_are_unique = true"
            )
            return Outcome(
                sample.id, lost=f"the service's reply is not marked as being about it{advice}"
            )
        return outcome

    def _outcome(self, sample: Sample, reply: Any, source: str) -> Outcome | None:
        result = self._settings.result
        key = result.state or next((k for k in ("state", "status") if field(reply, k)), "")
        state = str(field(reply, key) or "") if key else ""

        def among(words: Sequence[str]) -> bool:
            return fold(state.replace("-", "")) in (fold(one.replace("-", "")) for one in words)

        if key and not among(result.done):
            if among(result.waiting) and not among(result.failed):
                return None
            unlisted = ", which lab.result lists under none of done, waiting and failed"
            return Outcome(
                sample.id, lost=f"its {key} is {state!r:.60}{unlisted * (not among(result.failed))}"
            )
        values = field(reply, result.values) if result.values else reply
        if values is reply and key:
            values = {name: value for name, value in reply.items() if name != key}
        if others := {text for text in texts(values) if SAMPLE_ID.fullmatch(text)} - {sample.id}:
            return Outcome(sample.id, lost=f"the service's reply is about {min(others)}")
        try:
            rows = specimens(values, sample, self._settings.results)
        except Refusal as cause:
            return Outcome(sample.id, lost=f"its result {cause}")
        if key and not rows:
            return Outcome(
                sample.id, lost=f'it is {state}, and has nothing under "{result.values}"'
            )
        return Outcome(sample.id, rows, source, provisional=not key) if rows else None

    def _values(self, sample: Sample) -> dict[str, Any]:
        return offered(self._spec, sample) | {"test": getattr(sample, "test", "")}
