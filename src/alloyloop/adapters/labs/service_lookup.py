"""Whether a service has a sample, judged against its reply for an id that was never issued.

Some services say "pending" of any id, and some fail for one that they lack. So a reply shows that
the service has a sample only if it differs from that control reply.
"""

from dataclasses import replace

from alloyloop.adapters.http import Endpoint
from alloyloop.adapters.labs.protocol import LabDown, Specimen
from alloyloop.adapters.labs.quotes import with_quote, without_figures
from alloyloop.adapters.labs.service_answers import Finished, UnderWay, Unknown, Unrecognised
from alloyloop.adapters.labs.service_query import ServiceResponse, ask
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import listed

_NEVER_ISSUED = "-R9999"
"""The suffix that turns a sample's id into one that no campaign has issued."""
_BAD_ID = (400, 405, 409, 422)
"""The statuses with which a working service may refuse an id that it does not have."""


def ask_control(service: Endpoint, requests: Requests) -> ServiceResponse:
    """Asks for the result of a made-up id or job, to see how the service answers for one.

    Raises `LabDown` or `HttpFault` if even this request fails, since the service is then down.
    """
    sample = replace(requests.sample, id=requests.sample.id + _NEVER_ISSUED)
    job = "0" if requests.settings.submit.job else ""
    control = ask(service, replace(requests, sample=sample, job=job))
    if (fault := control.fault) and fault.status not in _BAD_ID:
        message = fault.cause
        if fault.status in (403, 500):
            message += (
                " If it answers so for any id or job that it lacks, set "
                f"lab.result.waiting_codes = [{fault.status}]."
            )
        raise LabDown(with_quote(message, without_figures(control.quote)))
    return control


def check_is_new(service: Endpoint, requests: Requests) -> None:
    """Refuses a sample that the service may already have, and any while the service is down."""
    if requests.settings.submit.job:
        ask_control(service, requests)
        return
    response, name = ask(service, requests), requests.sample.id
    answer, is_test = response.answer, isinstance(requests.sample, Specimen)
    if isinstance(answer, Unknown) and answer.status:
        return
    control = ask_control(service, requests)
    if response.fault and response.fault.status not in _BAD_ID:
        cause = response.fault.cause
        raise Refusal(f"{name} waits, since the service does not say if it has it. {cause}")
    is_file = isinstance(answer, Finished) and answer.file
    if isinstance(answer, Finished | Unrecognised) and answer.has_values:
        if not is_file or _differences(response, control):
            raise Refusal(
                f"The service already has a result for {name}, which this campaign has not sent. "
                "If it is of this very alloy, drop it in the inbox; else use `remake`."
            )
    elif not is_test and (fields := _differences(response, control)):
        raise Refusal(
            f"The service already has a sample {name}, which this campaign has not sent. If "
            "another campaign uses these ids, give this one a name with other initials in a new "
            f"folder; else use `remake`. Its reply differs in {listed(fields):.200} from that for "
            "an unknown id. If such a field changes at every request, list it in "
            "lab.result.extra_fields."
        )


def has_arrived(
    service: Endpoint, requests: Requests, response: ServiceResponse | None = None
) -> bool:
    """Whether the service's answers prove that it has received the sample's submission.

    This is asked if the reply to the submission was lost. A service knows a sample before its test
    is submitted, so only a job number can prove that a test has arrived.
    """
    by_job = bool(requests.settings.submit.job)
    if not requests.job and (by_job or isinstance(requests.sample, Specimen)):
        return False
    response = response or ask(service, requests)
    if response.fault or isinstance(response.answer, Unknown):
        return False
    if by_job and response.answer != UnderWay(is_identified=True):
        return False
    return bool(_differences(response, ask_control(service, requests)))


def _differences(response: ServiceResponse, control: ServiceResponse) -> list[str]:
    """The paths of the fields in which `response` differs from `control`, that for a made-up id.

    The list is empty if the response says "unknown" and the control request was refused.
    """
    if isinstance(response.answer, Unknown) and control.fault:
        return []
    sample_fields, control_fields = response.fields, control.fields
    paths = [
        path
        for path in sample_fields | control_fields
        if sample_fields.get(path) != control_fields.get(path)
    ]
    return [path.lstrip(".") or "its text" for path in paths]
