"""Asking a service for one result, through all of its pages."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from alloyloop.adapters.files import MAX_BYTES
from alloyloop.adapters.http import Endpoint, HttpFault, Oversized, Paused, Reply
from alloyloop.adapters.labs.quotes import explanation, whole_reply
from alloyloop.adapters.labs.remote import leaves
from alloyloop.adapters.labs.service_answers import (
    Answer,
    Finished,
    UnderWay,
    Unknown,
    Unrecognised,
)
from alloyloop.adapters.labs.service_identity import check_identity, names_sample, sample_ids
from alloyloop.adapters.labs.service_page import ReplyPage, without
from alloyloop.adapters.labs.service_paging import next_link
from alloyloop.adapters.labs.service_reply import classify, classify_table
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_states import ProgressMeaning, page_statements
from alloyloop.adapters.tables.returned import returned_tables
from alloyloop.domain.errors import Refusal

MAX_PAGES = 100
NO_RECORD = (404, 410)
"""The statuses with which a service says that it does not have a sample."""
_NOT_YET = (202, 204)
OF_THE_REQUEST = ("_runtime", "took", "timestamp", "request_id", "requestId")
"""Fields that differ from one reply to the next, whatever was asked."""


class WebPage(HttpFault):
    """A page for a browser, such as a proxy's sign-in page, which comes with status 200."""


@dataclass(frozen=True)
class ServiceResponse:
    """A service's response to a request for one sample's result."""

    answer: Answer
    """What the reply means."""
    quote: str
    """The start of the reply, or the reason that it gives for an error."""
    fields: dict[str, str]
    """The reply without the sample's id, for comparison with the reply for another id."""
    fault: HttpFault | None = None
    """The failure of the request, if it failed. The whole service may be at fault."""


def ask(service: Endpoint, requests: Requests) -> ServiceResponse:
    """Asks the service for a sample's result, and returns its classified response.

    Raises `HttpFault` only if the service is unreachable, or asks for a pause.
    """
    result, (path, body) = requests.settings.result, requests.query()
    try:
        reply = service.request(result.method.upper(), path, body, max_bytes=MAX_BYTES, follow=True)
        check_not_web_page(reply)
    except HttpFault as fault:
        if fault.status in NO_RECORD:
            return _response_for_fault(service, fault, Unknown(fault.status))
        if fault.status in result.waiting_codes and fault.sent and not isinstance(fault, WebPage):
            return _response_for_fault(service, fault, UnderWay())
        return replace(_response_for_fault(service, fault, _answer_for_fault(fault)), fault=fault)
    parsed = service.parsed(reply.content)
    comparable = reply.content.decode("latin-1") if parsed is None else parsed
    comparable = without(comparable, [*OF_THE_REQUEST, *result.extra_fields])
    fields = {
        path.replace(requests.sample.id, ""): str(leaf).replace(requests.sample.id, "")
        for path, leaf in leaves({"status code": reply.status, "": comparable})
    }
    quote = whole_reply(service, reply.content)
    try:
        return ServiceResponse(_answer(service, reply, requests), quote, fields)
    except HttpFault as fault:
        cause = f"on a later page, {_answer_for_fault(fault).cause}"
        return ServiceResponse(Unrecognised(cause), explanation(service, fault.content), fields)
    except Refusal as refusal:
        # The remedies are left out: those of the table reader are for a person's own file.
        return ServiceResponse(Unrecognised(refusal.headline.rstrip(".")), quote, fields)


def check_not_web_page(reply: Reply) -> None:
    """Raises `WebPage` if the reply is an HTML page."""
    if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype )?html", reply.content[:200], re.IGNORECASE):
        summary = "The service answers with a web page. Check lab.url and the token"
        raise WebPage(summary, reply.status, content=reply.content)


def _response_for_fault(service: Endpoint, fault: HttpFault, answer: Answer) -> ServiceResponse:
    """A `ServiceResponse` with `answer`, and the status and error text of the failed request."""
    return ServiceResponse(
        answer, explanation(service, fault.content), {"status code": str(fault.status)}
    )


def _answer_for_fault(fault: HttpFault) -> Unrecognised:
    """An `Unrecognised` answer that says why the request for one sample's result failed.

    Raises the fault instead if the whole service is unreachable, or asks for a pause.
    """
    if not fault.sent or fault.status == 429 or isinstance(fault, Paused):
        raise fault
    if isinstance(fault, WebPage):
        return Unrecognised("the service answers with a web page")
    if fault.status and fault.status < 400:
        return Unrecognised(
            f"the service redirects to another server, or in a circle ({fault.status})"
        )
    reason = "too large" if isinstance(fault, Oversized) else fault.status or "no answer"
    return Unrecognised(f"the service cannot give its result ({reason})")


def _answer(service: Endpoint, reply: Reply, requests: Requests) -> Answer:
    """Classifies a 2xx reply to a request for a result, after fetching any further pages.

    Raises `Refusal` if the reply is partial, is about another sample, or contradicts the order.
    """
    settings, sample = requests.settings, requests.sample.id
    headers = reply.headers.get("content-disposition", "")
    answer: Answer
    if reply.status == 206:
        raise Refusal("the service gives only a part of its result (206)")
    if reply.status in _NOT_YET or not (page := _page(service, reply, requests)):
        named = names_sample(sample, sample_ids([headers, reply.content.decode("latin-1")]))
        answer = UnderWay() if reply.status in _NOT_YET else _file(service, reply, requests)
    else:
        pages = _pages(service, reply, page, requests)
        named = check_identity(pages, headers, sample, settings)
        answer = classify(pages, requests)
    # After a restart, a service may give an old job's number to another sample.
    if named or not requests.job or (settings.result.jobs_are_unique and requests.is_confirmed):
        return answer
    if isinstance(answer, Finished):
        return Unrecognised(
            "the service's reply is not marked as being about it. If no job number is used twice, "
            "set lab.result.jobs_are_unique = true"
        )
    return UnderWay(is_identified=False) if isinstance(answer, UnderWay) else answer


def _page(service: Endpoint, reply: Reply, requests: Requests) -> ReplyPage | None:
    """The reply as a page of JSON, or None if it is a file."""
    body = service.parsed(reply.content)
    if body is None and reply.content.strip() not in (b"", b"null"):
        return None
    return ReplyPage(body, requests.settings, reply.headers)


def _pages(service: Endpoint, reply: Reply, page: ReplyPage, requests: Requests) -> list[ReplyPage]:
    """`page` and all further pages, which it fetches. Only `page` if the job is not finished.

    Refuses pages that are on another server, lead in a circle, are too many or too large, or lack a
    list of results.
    """
    result = requests.settings.result
    pages, seen, size = [page], {reply.url}, len(reply.content)
    waiting = [
        statement
        for statement in page_statements(page, result)
        if statement.meaning == ProgressMeaning.WAITING
    ]
    if waiting and (
        any(statement.is_state for statement in waiting) or not (result.next and page.is_list)
    ):
        return pages
    while link := next_link(pages[-1], result):
        if not pages[-1].is_list:
            raise Refusal(
                "the service's reply has a next page, but lab.result.values does not name a list "
                "in it. If its results have no pages, set lab.result.next = false"
            )
        if not (url := service.linked(reply, link)):
            raise Refusal("its next page is not at the scheme, host and port of lab.url")
        if url in seen:
            raise Refusal("its pages lead in a circle")
        if len(pages) == MAX_PAGES or size > MAX_BYTES:
            raise Refusal(f"it has more than {MAX_PAGES} pages or {MAX_BYTES >> 20} MB")
        reply = service.request("GET", url, max_bytes=MAX_BYTES, follow=True)
        if reply.url in seen:
            raise Refusal("its pages lead in a circle")
        later = _page(service, reply, requests)
        if reply.status in _NOT_YET or not later or not later.is_list:
            raise Refusal("a later page has no list of results")
        pages.append(later)
        seen |= {url, reply.url}
        size += len(reply.content)
    return pages


def _file(service: Endpoint, reply: Reply, requests: Requests) -> Answer:
    """Classifies a reply that is not JSON: `Finished` with the file, unless its states forbid it.

    Refuses broken JSON, a file that holds the token, and a file with a next page.
    """
    content, text = reply.content, reply.content.decode("latin-1")
    if re.match(r'\s*(\{\s*"|\[\s*[{"\d])', text):
        raise Refusal("the service's reply is JSON that cannot be read")
    if service.redacted(text) != text:
        raise Refusal("the service's reply holds the token, so it is not kept")
    settings = requests.settings
    if next_link(ReplyPage(None, settings, reply.headers), settings.result):
        raise Refusal("the service's reply is a file with a next page. Ask for it whole")
    if "zip" in reply.headers.get("content-type", ""):
        ending = "zip"
    elif content[:2] == b"PK":
        ending = "xlsx"
    else:
        ending = "csv"
    file, tables = (f"result.{ending}", content), []
    with suppress(Refusal):  # A file that cannot be read is kept, and refused then.
        tables = returned_tables(*file, requests.spec)
    # A file is kept and read whole, so no setting picks from it.
    result = settings.result.model_copy(update={"values": None, "discard": {}})
    settings = settings.model_copy(update={"result": result, "results": {}})
    for table in tables:
        rows = [dict(zip(table.header, cells, strict=True)) for _, cells in table.rows]
        if rows and (answer := classify_table(ReplyPage(rows, settings, reply.headers), requests)):
            return answer
    return Finished(file=file)
