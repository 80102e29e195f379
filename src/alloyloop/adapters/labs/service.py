"""A LIMS or any other HTTP service: one request submits a sample, and one asks for its result.

Such a service may make a sample each time that it is asked. So a sample is submitted only by the
process that has just recorded that it will be, and again only if it certainly did not arrive.
"""

import json
import re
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
from alloyloop.adapters.labs.service_doubts import Doubt, Doubts
from alloyloop.adapters.labs.service_lookup import ask_control, check_is_new, has_arrived
from alloyloop.adapters.labs.service_page import is_among
from alloyloop.adapters.labs.service_query import ask, check_is_no_web_page
from alloyloop.adapters.labs.service_receipt import Handle, InDoubt, Refused, read_receipt
from alloyloop.adapters.labs.service_refusals import RefusalNote, RefusalNotes
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_settings import JOB, ServiceSettings
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder
from alloyloop.domain.spec.campaign import Spec

_IN_DOUBT = "it is not known whether its submission arrived"


class ServiceLab:
    cuts_coupons = True

    def __init__(self, spec: Spec, folder: Path) -> None:
        self._spec, self._settings = spec, lab_settings(ServiceSettings, spec)
        self._service, self._refusals = self._settings.endpoint(), RefusalNotes(folder)
        self._unsent: set[str] = set()
        """The handles that this very object has made, and not yet submitted."""
        self._doubts, self._wait = Doubts(folder, self._settings), ""
        known = [*self._requests(Sample("", 0, {}, {})).values]
        submit, result = self._settings.submit, self._settings.result
        for key, used in (("submit", submit.placeholders), ("result", result.placeholders - {JOB})):
            if unknown := sorted(used - {*known}):
                hint = nearest(unknown[0], known)
                raise Refusal(f'lab.{key}: samples have no "{unknown[0]}".{hint}')
        if unknown := [name for name in result.by_hand if name not in spec.results]:
            hint = nearest(unknown[0], spec.results)
            raise Refusal(f'lab.result.by_hand: "{unknown[0]}" is not measured.{hint}')

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """One at a time, so that a crash leaves at most one sample in doubt."""
        self._doubts.check_may_submit()
        if self._wait:
            raise Refusal(self._wait)
        if self._settings.submit.body is not None and (untold := [*self._settings.untold(samples)]):
            message = (
                f"lab.submit: nothing is sent, because the service would not be told "
                f'{", ".join(untold)}. Add it to the body, like "{{{untold[0]}}}".'
            )
            if {*untold} & {*MELT_FIELDS}:
                message += (
                    ' With [melts] it needs "{melt_id}" and "{new_melt}", or it would cast a melt '
                    "for each coupon. If it cannot cut coupons, take [melts] out."
                )
            raise Refusal(message)
        requests = self._requests(samples[0])
        check_is_new(self._service, requests)
        self._refusals.remove(requests.key)
        self._doubts.remove(requests.key)
        self._unsent.add(handle := str(Handle(samples[0].id, confirmed=False)))
        return {samples[0].id: handle}

    def start(self, handle: str, samples: Sequence[Sample]) -> Ticket | None:
        requests = self._requests(samples[0])
        note = self._refusals.read(requests.key)
        never_arrived = handle in self._unsent
        self._unsent.discard(handle)
        if note and note.never_arrived:
            check_is_new(self._service, requests)
            never_arrived = True
        known = Handle(samples[0].id, confirmed=False)
        if never_arrived or self._settings.submit.idempotent:
            self._refusals.remove(requests.key)
            known = self._submit(requests, note)
        with suppress(Refusal):
            if not known.confirmed and has_arrived(self._service, self._asking(samples[0], known)):
                known = replace(known, confirmed=True)
        if known.confirmed and not known.disputed:
            self._wait = ""
            self._doubts.remove(requests.key)
            self._doubts.release(self._doubts.in_a_row)
        elif isinstance(coupon := samples[0], CouponOrder) and coupon.new_melt and not self._wait:
            self._wait = (
                f"The order to cast {coupon.melt} may not have arrived, so the rest wait for the "
                "next tick."
            )
        return Ticket(str(known))

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        sample = samples[0].id
        known = Handle.parse(sample, handle)
        if not known.confirmed and self.has_refused(samples[0]):
            return []
        known, in_doubt = self._reconsidered(known, self._requests(samples[0]))
        requests = self._asking(samples[0], known)
        if self._settings.submit.job and not known.job:
            return [Outcome(sample, lost=in_doubt)]
        try:
            heard = ask(self._service, requests)
            if heard.fault:
                ask_control(self._service, requests)
            answer = heard.answer
            has_values = isinstance(answer, Finished) and answer.has_values
            if not (known.confirmed or has_values or has_arrived(self._service, requests, heard)):
                return [Outcome(sample, lost=in_doubt)]
        except HttpFault as fault:
            raise LabDown(str(fault)) from None
        if not known.disputed:
            self._doubts.release([requests.key])
        if isinstance(answer, UnderWay) and not answer.is_identified:
            return []
        return [self._outcome(answer, heard.words, known, requests)]

    def has_refused(self, sample: Sample) -> bool:
        """Whether the service has turned down every attempt to submit this prepared sample."""
        note = self._refusals.read(self._requests(sample).key)
        return bool(note and note.never_arrived)

    def never_got(self, handle: str, sample: Sample) -> bool:
        """Whether a prepared sample has certainly not arrived."""
        return self.has_refused(sample)

    def note_settled(self, samples: Iterable[Sample]) -> None:
        """These samples are no longer awaited, so a doubt about them holds back no others."""
        self._doubts.release(self._requests(sample).key for sample in samples)

    def _reconsidered(self, known: Handle, requests: Requests) -> tuple[Handle, str]:
        """What a doubtful submission's reply means under today's spec, and any cause for doubt."""
        if known.confirmed or not (doubt := self._doubts.by_key.get(requests.key)):
            return known, _IN_DOUBT
        receipt = read_receipt(*doubt.receipt, requests) if doubt.receipt else None
        if isinstance(receipt, Handle):
            return receipt, _IN_DOUBT
        cause = receipt.cause.rstrip(".") if receipt else doubt.cause
        return known, with_quote(f"{_IN_DOUBT}. {cause}", doubt.words, ". ")

    def _outcome(self, answer: Answer, words: str, known: Handle, requests: Requests) -> Outcome:
        result, sample = self._settings.result, requests.sample
        echoed = answer.echoed if isinstance(answer, Finished) else frozenset()
        extra = [*result.extra_fields, *self._settings.submit.extra_fields]
        names = [path.split(".")[-1] for path in extra]
        is_disputed = known.disputed and not is_among(known.disputed, [*extra, *names])
        if is_disputed and requests.echoes().subject(known.disputed) not in echoed:
            cause = (
                f'the reply to its submission contradicted the order in "{known.disputed}", and no '
                "result has repeated the order correctly. If that field is not about the order, "
                "list it in lab.result.extra_fields"
            )
        elif isinstance(answer, Finished):
            return Outcome(
                sample.id,
                answer.rows,
                f"the service, job {known.job}" if known.job else "the service",
                file=answer.file,
                provisional=answer.provisional,
                expected=[name for name in sample.awaited if name not in result.by_hand],
                remark=with_quote(
                    "List what comes through the inbox in lab.result.by_hand.", words, " "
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
        return Outcome(sample.id, lost=with_quote(cause, words, ". "))

    def _submit(self, requests: Requests, note: RefusalNote | None) -> Handle:
        """What is known of the sample once it has been submitted. Raises if it was refused."""
        key = requests.key
        try:
            receipt, words, reply = self._send(requests)
        except Refusal as refusal:  # The token or the proxy is unusable, so nothing has left.
            receipt, words, reply = Refused(str(refusal)), "", None
        if isinstance(receipt, Handle):
            if receipt.disputed:
                cause = f'The reply for {key} contradicts the order in "{receipt.disputed}"'
                self._wait = f"{cause}, so the rest wait for the next tick."
                self._doubts.add(key, Doubt(cause, ""))
            return receipt
        if isinstance(receipt, InDoubt):
            message = f"{key} may not have arrived, so the rest wait for the next tick."
            # The service may have measured it already, and a fault holds no measured value.
            self._wait = with_quote(f"{message} {receipt.cause}.", without_figures(words))
            self._doubts.add(key, Doubt(receipt.cause, words, reply))
            return receipt.handle
        message = with_quote(receipt.cause, words)
        if note and is_same_problem(note.message, message):
            message = note.message
        self._refusals.write(key, RefusalNote(message, not self._settings.submit.idempotent))
        raise Refusal(message)

    def _send(
        self, requests: Requests
    ) -> tuple[Handle | Refused | InDoubt, str, tuple[int, Any] | None]:
        """What the service makes of a submission, the reason that it gives, and any 2xx reply."""
        submit, (path, body) = self._settings.submit, requests.submission()
        key = {"Idempotency-Key": json.dumps(requests.key)}
        attempts = ATTEMPTS if submit.idempotent else 1
        try:
            reply = self._service.request(submit.method.upper(), path, body, attempts, key)
            check_is_no_web_page(reply)
        except HttpFault as fault:
            words = explanation(self._service, fault.content)
            if fault.had_no_effect or (submit.idempotent and fault.status != 409):
                return Refused(str(fault)), words, None
            # A fault may end in a promise to try again, which does not hold for this sample.
            cause = re.sub(r"\.( [^.]* tries again\.)?$", "", str(fault))
            return InDoubt(cause, Handle(requests.sample.id, confirmed=False)), words, None
        words = explanation(self._service, reply.content)
        if (content := self._service.parsed(reply.content)) is None and words != "null":
            content = words
        return read_receipt(reply.status, content, requests), words, (reply.status, content)

    def _requests(self, sample: Sample) -> Requests:
        return Requests(self._spec, self._settings, sample)

    def _asking(self, sample: Sample, known: Handle) -> Requests:
        return Requests(self._spec, self._settings, sample, known.job, known.confirmed)
