"""A LIMS or any other HTTP service: one request submits a sample, and one asks for its result.

Such a service may make a sample each time that it is asked. So a sample is submitted only by the
process that has just recorded that it will be, and again only if it certainly did not arrive.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.http import ATTEMPTS, HttpFault, Oversized, Reply
from alloyloop.adapters.labs.protocol import NotSent, Outcome, Specimen, Ticket
from alloyloop.adapters.labs.remote import SAMPLE_ID, field, offered
from alloyloop.adapters.labs.service_reply import read_reply, sample_ids
from alloyloop.adapters.labs.service_settings import JOB, ServiceSettings
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec

_UNCONFIRMED = ", unconfirmed"
_AS_JOB = ", job "
"""A handle is the sample's id with one of these, or alone once the service has confirmed it."""
_UNKNOWN = (404, 410)
_NOT_YET = (202, 204)
_NEVER_ISSUED = "-R9999"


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
        with suppress(Refusal):
            if not submit.job and self._record(sample) and self._proves_arrival(sample):
                self._doubt = ""
                return Ticket(sample.id)
        return None

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        sample, job = samples[0], handle.partition(_AS_JOB)[2]
        confirmed = handle != sample.id + _UNCONFIRMED
        lost = "it is not known whether its submission arrived"
        if self._settings.submit.job and not job:
            return [Outcome(sample.id, lost=lost)]
        try:
            outcome = self._ask(sample, job, confirmed)
            if not outcome:
                return []
            if confirmed or not outcome.under_way or self._proves_arrival(sample):
                return [outcome]
        except _NoRecord as cause:
            hint = f'. If that only means "not yet", set lab.result.waiting_codes = [{cause}]'
            lost = f"the service has no record of it ({cause}){hint}" if confirmed else lost
        except HttpFault as fault:
            if fault.status not in (400, 422, 500) and not isinstance(fault, Oversized):
                raise
            # If the service is up, this one result must not hold up the rest.
            self._of_no_sample(sample)
            lost = f"the service cannot give its result ({fault.status or 'too large'})"
        return [Outcome(sample.id, lost=lost)]

    def _check_is_new(self, sample: Sample) -> None:
        """This also finds a service that is down, before anything is recorded."""
        if self._settings.submit.job:
            self._of_no_sample(sample)
            return
        known = self._record(sample)
        if known and not (known.lost or known.provisional or known.under_way):
            raise Refusal(
                f"The service already has a result for {sample.id}, which this campaign has not "
                "sent. If it is of this very alloy, drop it in the inbox; else use `remake`."
            )
        if known and self._proves_arrival(sample):
            raise Refusal(
                f"The service already has a sample {sample.id}, which this campaign has not sent. "
                "If another campaign uses these ids, give this one a name with other initials in "
                "a new folder; else use `remake`."
            )

    def _proves_arrival(self, sample: Sample) -> bool:
        """Whether it means anything that the service knows this id. Some say "pending" of any id
        at all, and a sample is known before its test is."""
        return not isinstance(sample, Specimen) and not self._of_no_sample(sample)

    def _of_no_sample(self, sample: Sample) -> Outcome | None:
        return self._record(replace(sample, id=sample.id + _NEVER_ISSUED))

    def _record(self, sample: Sample) -> Outcome | None:
        """Whatever the service has under this id. Raises if it is down."""
        try:
            return self._ask(sample, "0" * bool(self._settings.submit.job), confirmed=False)
        except _NoRecord:
            return None
        except HttpFault as fault:
            if isinstance(fault, Oversized) or fault.status in (400, 405, 409, 422):
                return None
            if fault.status not in (403, 500):
                raise
            advice = (
                "If it answers so for any id or job that it lacks, set lab.result.waiting_codes"
            )
            raise HttpFault(f"{fault} {advice} = [{fault.status}].", fault.status) from None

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
        _check_is_no_page(reply)
        if not submit.job:
            return Ticket(sample.id)
        job = field(self._service.parsed(reply.content), submit.job)
        if isinstance(job, str | int) and 0 < len(str(job)) <= 200:
            return Ticket(f"{sample.id}{_AS_JOB}{job}")
        self._doubt = f'lab.submit.job: the reply for {sample.id} has no "{submit.job}".'
        return None

    def _ask(self, sample: Sample, job: str, confirmed: bool) -> Outcome | None:
        """None if the service has nothing to say of it yet."""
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
        _check_is_no_page(reply)
        empty = found in ([], {}) or reply.content.strip() in (b"", b"null")
        if empty and reply.status not in _NOT_YET:
            if confirmed:
                return None
            raise _NoRecord(reply.status)
        headed = reply.headers.get("content-disposition", "")
        named = sample_ids(SAMPLE_ID.findall(f"{headed} {reply.content.decode('latin-1')}"))
        # After a restart, a service may give an old job's number to another sample.
        unnamed = sample.id not in named and (named or (job and not result.jobs_are_unique))
        if reply.status in _NOT_YET:
            outcome = Outcome(sample.id, under_way=True)
        elif found is None:
            is_zip = "zip" in reply.headers.get("content-type", "")
            ending = "zip" if is_zip else "xlsx" if reply.content[:2] == b"PK" else "csv"
            outcome = Outcome(sample.id, source=source, file=(f"result.{ending}", reply.content))
        else:
            outcome = read_reply(found, self._spec, self._settings, sample, source)
        if outcome.lost or not unnamed:
            return outcome
        advice = ". If no job number is used twice, set lab.result.jobs_are_unique = true"
        cause = f"the service's reply is not marked as being about it{advice * (not named)}"
        return None if outcome.under_way else Outcome(sample.id, lost=cause)

    def _values(self, sample: Sample) -> dict[str, Any]:
        return offered(self._spec, sample) | {"test": getattr(sample, "test", "")}


def _check_is_no_page(reply: Reply) -> None:
    """A proxy's sign-in page comes with status 200."""
    if re.match(rb"\s*<(!doctype )?html", reply.content[:200], re.IGNORECASE):
        message = "The service answers with a web page. Check lab.url and the token."
        raise HttpFault(message, reply.status)
