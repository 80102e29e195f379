"""A LIMS or any other HTTP service: one request submits a sample, and one asks for its result.

Such a service may make a sample each time that it is asked. So a sample is submitted only by the
process that has just recorded that it will be, and again only if it certainly did not arrive.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from alloyloop.adapters.http import ATTEMPTS, HttpFault
from alloyloop.adapters.labs.protocol import LabDown, Outcome, Ticket
from alloyloop.adapters.labs.quotes import explanation, is_same_problem, with_quote, without_figures
from alloyloop.adapters.labs.remote import MELT_FIELDS
from alloyloop.adapters.labs.service_answers import Answer, Finished, UnderWay, Unknown
from alloyloop.adapters.labs.service_doubts import SubmissionDoubt, SubmissionDoubts
from alloyloop.adapters.labs.service_lookup import ask_control, check_is_new, has_arrived
from alloyloop.adapters.labs.service_page import is_among
from alloyloop.adapters.labs.service_query import ask, check_not_web_page
from alloyloop.adapters.labs.service_receipt import Handle, InDoubt, Refused, read_receipt
from alloyloop.adapters.labs.service_refusals import RefusalNote, RefusalNotes
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_settings import JOB, ServiceSettings
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder
from alloyloop.domain.spec.campaign import Spec

_IN_DOUBT = "it is not known whether its submission arrived"


class ServiceLab:
    """A lab behind an HTTP service, which is sent one sample at a time."""

    cuts_coupons = True

    def __init__(self, spec: Spec, folder: Path) -> None:
        self._spec, self._settings = spec, lab_settings(ServiceSettings, spec)
        self._service, self._refusals = self._settings.endpoint(), RefusalNotes(folder)
        self._unsent: set[str] = set()
        """The handles that this object has prepared, and has not yet tried to submit."""
        self._doubts = SubmissionDoubts(folder, self._settings)
        self._wait_reason = ""
        """Why no further sample may be submitted in this tick; empty if one may."""
        known = [*self._requests(Sample("", 0, {}, {})).values]
        submit, result = self._settings.submit, self._settings.result
        for key, used in (("submit", submit.placeholders), ("result", result.placeholders - {JOB})):
            if unknown := sorted(used - {*known}):
                hint = nearest(unknown[0], known)
                raise Refusal(f'samples have no "{unknown[0]}".{hint}', place=Place(f"lab.{key}"))
        if unknown := [name for name in result.by_hand if name not in spec.results]:
            hint = nearest(unknown[0], spec.results)
            raise Refusal(
                f'"{unknown[0]}" is not measured.{hint}', place=Place("lab.result.by_hand")
            )

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """Prepares only the first sample, and returns {its id: its handle}.

        So a crash leaves at most one sample that may or may not have arrived. Refuses if the
        service may have the sample already, if the body would not describe it fully, or during a
        pause after earlier submissions that may not have arrived.
        """
        self._doubts.check_may_submit()
        if self._wait_reason:
            raise Refusal(self._wait_reason)
        if self._settings.submit.body is not None and (
            missing := [*self._settings.missing_values(samples)]
        ):
            message = (
                "nothing is sent, because the service would not be told "
                f'{", ".join(missing)}. Add it to the body, like "{{{missing[0]}}}".'
            )
            if {*missing} & {*MELT_FIELDS}:
                message += (
                    ' With [melts] it needs "{melt_id}" and "{new_melt}", or it would cast a melt '
                    "for each coupon. If it cannot cut coupons, take [melts] out."
                )
            raise Refusal(message, place=Place("lab.submit"))
        requests = self._requests(samples[0])
        check_is_new(self._service, requests)
        self._refusals.remove(requests.key)
        self._doubts.remove(requests.key)
        self._unsent.add(handle := str(Handle(samples[0].id, confirmed=False)))
        return {samples[0].id: handle}

    def start(self, handle: str, samples: Sequence[Sample]) -> Ticket | None:
        """Submits the sample, unless it might be made twice, and returns the ticket to poll.

        The ticket is the text of a `Handle`, which says whether the sample is known to have
        arrived. Raises `Refusal` if the service refuses the sample.
        """
        requests = self._requests(samples[0])
        note = self._refusals.read(requests.key)
        never_arrived = handle in self._unsent
        self._unsent.discard(handle)
        if note and note.never_arrived:
            check_is_new(self._service, requests)
            never_arrived = True
        submission = Handle(samples[0].id, confirmed=False)
        if never_arrived or self._settings.submit.idempotent:
            self._refusals.remove(requests.key)
            submission = self._submit(requests, note)
        with suppress(Refusal):
            if not submission.confirmed and has_arrived(
                self._service, self._requests_for_job(samples[0], submission)
            ):
                submission = replace(submission, confirmed=True)
        if submission.confirmed and not submission.disputed:
            self._wait_reason = ""
            self._doubts.remove(requests.key)
            self._doubts.release(self._doubts.in_a_row)
        elif (
            isinstance(coupon := samples[0], CouponOrder)
            and coupon.new_melt
            and not self._wait_reason
        ):
            self._wait_reason = (
                f"The order to cast {coupon.melt} may not have arrived, so the rest wait for the "
                "next tick."
            )
        return Ticket(str(submission))

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """The sample's outcome by the service's reply, or an empty list if that tells nothing."""
        sample = samples[0].id
        submission = Handle.parse(sample, handle)
        if not submission.confirmed and self.has_refused(samples[0]):
            return []
        submission, doubt_cause = self._reread_receipt(submission, self._requests(samples[0]))
        requests = self._requests_for_job(samples[0], submission)
        if self._settings.submit.job and not submission.job:
            return [Outcome(sample, lost=doubt_cause)]
        try:
            response = ask(self._service, requests)
            if response.fault:
                ask_control(self._service, requests)
            answer = response.answer
            has_values = isinstance(answer, Finished) and answer.has_values
            if not (
                submission.confirmed or has_values or has_arrived(self._service, requests, response)
            ):
                return [Outcome(sample, lost=doubt_cause)]
        except HttpFault as fault:
            raise LabDown(fault.cause) from None
        if not submission.disputed:
            self._doubts.release([requests.key])
        if isinstance(answer, UnderWay) and not answer.is_identified:
            return []
        return [self._outcome(answer, response.quote, submission, requests)]

    def has_refused(self, sample: Sample) -> bool:
        """Whether the service has refused every attempt to submit this prepared sample."""
        note = self._refusals.read(self._requests(sample).key)
        return bool(note and note.never_arrived)

    def never_got(self, handle: str, sample: Sample) -> bool:
        """Whether a prepared sample has certainly not arrived."""
        return self.has_refused(sample)

    def note_settled(self, samples: Iterable[Sample]) -> None:
        """Stops unconfirmed submissions of these samples from delaying other samples.

        These samples are no longer awaited, so it does not matter whether they arrived.
        """
        self._doubts.release(self._requests(sample).key for sample in samples)

    def _reread_receipt(self, submission: Handle, requests: Requests) -> tuple[Handle, str]:
        """Rereads the saved reply to an unconfirmed submission, and returns (handle, cause).

        The current settings are used, so an edit of the spec can confirm the submission. The cause
        is the text to show if it is still unknown whether the sample arrived.
        """
        if submission.confirmed or not (doubt := self._doubts.by_key.get(requests.key)):
            return submission, _IN_DOUBT
        receipt = read_receipt(*doubt.receipt, requests) if doubt.receipt else None
        if isinstance(receipt, Handle):
            return receipt, _IN_DOUBT
        cause = receipt.cause.rstrip(".") if receipt else doubt.cause
        return submission, with_quote(f"{_IN_DOUBT}. {cause}", doubt.quote, ". ")

    def _outcome(
        self, answer: Answer, quote: str, submission: Handle, requests: Requests
    ) -> Outcome:
        """The `Outcome` for the service's `answer`: results, under way, or lost with a cause.

        `quote` is the service's own text, which is added to the cause.
        """
        result, sample = self._settings.result, requests.sample
        echoed = answer.echoed if isinstance(answer, Finished) else frozenset()
        extra = [*result.extra_fields, *self._settings.submit.extra_fields]
        names = [path.split(".")[-1] for path in extra]
        is_disputed = submission.disputed and not is_among(submission.disputed, [*extra, *names])
        if is_disputed and requests.echoes().subject(submission.disputed) not in echoed:
            cause = (
                f'the reply to its submission contradicted the order in "{submission.disputed}", '
                "and no result has repeated the order correctly. If that field is not about the "
                "order, list it in lab.result.extra_fields"
            )
        elif isinstance(answer, Finished):
            return Outcome(
                sample.id,
                answer.rows,
                f"the service, job {submission.job}" if submission.job else "the service",
                file=answer.file,
                provisional=answer.provisional,
                expected=[name for name in sample.awaited if name not in result.by_hand],
                remark=with_quote(
                    "List what comes through the inbox in lab.result.by_hand.", quote, " "
                ),
            )
        elif isinstance(answer, Unknown) and answer.status not in (None, *result.waiting_codes):
            cause = (
                f"the service has no record of it ({answer.status}). If that only means "
                f'"not yet", set lab.result.waiting_codes = [{answer.status}]'
            )
        elif isinstance(answer, Unknown | UnderWay):
            return Outcome(sample.id, under_way=True)
        else:
            cause = answer.cause
        return Outcome(sample.id, lost=with_quote(cause, quote, ". "))

    def _submit(self, requests: Requests, note: RefusalNote | None) -> Handle:
        """Submits the sample and returns its handle. Saves a note on disk if anything is wrong.

        `note` is that of an earlier refusal, whose wording is kept if the problem is the same.
        Raises `Refusal` if the service refuses the sample.
        """
        key = requests.key
        try:
            receipt, quote, reply = self._send(requests)
        except Refusal as refusal:  # The token or the proxy is unusable, so nothing has left.
            receipt, quote, reply = Refused(refusal.headline), "", None
        if isinstance(receipt, Handle):
            if receipt.disputed:
                cause = f'The reply for {key} contradicts the order in "{receipt.disputed}"'
                self._wait_reason = f"{cause}, so the rest wait for the next tick."
                self._doubts.add(key, SubmissionDoubt(cause, ""))
            return receipt
        if isinstance(receipt, InDoubt):
            message = f"{key} may not have arrived, so the rest wait for the next tick."
            # The service may have measured it already, and a fault holds no measured value.
            self._wait_reason = with_quote(f"{message} {receipt.cause}.", without_figures(quote))
            self._doubts.add(key, SubmissionDoubt(receipt.cause, quote, reply))
            return receipt.handle
        message = with_quote(receipt.cause, quote)
        if note and is_same_problem(note.message, message):
            message = note.message
        self._refusals.write(key, RefusalNote(message, not self._settings.submit.idempotent))
        raise Refusal(message)

    def _send(
        self, requests: Requests
    ) -> tuple[Handle | Refused | InDoubt, str, tuple[int, Any] | None]:
        """Sends the submission, and returns (its result, the service's own text, raw reply).

        The result is a `Handle` if the sample was accepted. The raw reply is the status and body of
        a 2xx answer, and None for any other.
        """
        submit, (path, body) = self._settings.submit, requests.submission()
        headers = {"Idempotency-Key": json.dumps(requests.key)}
        attempts = ATTEMPTS if submit.idempotent else 1
        try:
            reply = self._service.request(submit.method.upper(), path, body, attempts, headers)
            check_not_web_page(reply)
        except HttpFault as fault:
            quote = explanation(self._service, fault.content)
            if fault.had_no_effect or (submit.idempotent and fault.status != 409):
                return Refused(fault.cause), quote, None
            # The summary does not say that a later tick tries again, since none will.
            handle = Handle(requests.sample.id, confirmed=False)
            return InDoubt(fault.summary, handle), quote, None
        quote = explanation(self._service, reply.content)
        if (content := self._service.parsed(reply.content)) is None and quote != "null":
            content = quote
        return read_receipt(reply.status, content, requests), quote, (reply.status, content)

    def _requests(self, sample: Sample) -> Requests:
        """The builder of a sample's HTTP requests, without a job number from the service."""
        return Requests(self._spec, self._settings, sample)

    def _requests_for_job(self, sample: Sample, submission: Handle) -> Requests:
        """The builder of a submitted sample's HTTP requests, with the job in `submission`."""
        return Requests(self._spec, self._settings, sample, submission.job, submission.confirmed)
