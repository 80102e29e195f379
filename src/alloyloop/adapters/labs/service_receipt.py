"""Classifying a receipt, which is the reply to a submission, and the handle that stores it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from alloyloop.adapters.labs.echoes import WrongEcho, objects_in
from alloyloop.adapters.labs.quotes import EXPLAINING, setting, shortened, without_figures
from alloyloop.adapters.labs.remote import field, leaves
from alloyloop.adapters.labs.service_page import is_among, is_empty, truth, without
from alloyloop.adapters.labs.service_query import OF_THE_REQUEST
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_settings import Result
from alloyloop.adapters.labs.service_states import (
    SUCCESS_WORDS,
    ProgressMeaning,
    Statement,
    statements_in,
)

_CREATED = (201, 202)
_USUAL = Result(path="/")
"""The default settings, whose lists of states apply to a receipt."""
_GOOD = (
    ProgressMeaning.WAITING,
    ProgressMeaning.DONE,
    ProgressMeaning.SUCCESS,
    ProgressMeaning.ANSWERED,
)
_IDS = ("id", "uid", "uuid", "job", "job_id")
_ANY_FIGURE = "#"
"""The sign in `submit.taken` that stands for any word with a digit."""
_HANDLE = re.compile(r".*?(, unconfirmed)?(?:, with another (.+?))?(?:, job (.*))?", re.DOTALL)


@dataclass(frozen=True)
class Handle:
    """What is known of a sample's submission. The record keeps its text as the sample's handle."""

    sample: str
    confirmed: bool = True
    """Whether the service has shown that it has the sample."""
    disputed: str = ""
    """The field in which the reply to the submission contradicted the order, if any."""
    job: str = ""
    """The service's own id for the submission, if it gave one."""

    @classmethod
    def parse(cls, sample: str, text: str) -> Self:
        """The sample's handle, read back from the text that `str` made of it."""
        match = _HANDLE.fullmatch(text)
        assert match
        return cls(sample, not match[1], match[2] or "", match[3] or "")

    def __str__(self) -> str:
        parts = [self.sample]
        if not self.confirmed:
            parts.append("unconfirmed")
        if self.disputed:
            parts.append(f"with another {self.disputed}")
        if self.job:
            parts.append(f"job {self.job}")
        return ", ".join(parts)


@dataclass(frozen=True)
class Refused:
    """The service says that it has not taken the sample."""

    cause: str


@dataclass(frozen=True)
class InDoubt:
    """The reply does not show whether the service has taken the sample."""

    cause: str
    handle: Handle


def read_receipt(status: int, body: Any, requests: Requests) -> Handle | Refused | InDoubt:
    """Classifies a 2xx reply to a submission: a `Handle` if accepted, `Refused` or `InDoubt`.

    `body` is the reply's JSON, or else its text.
    """
    submit = requests.settings.submit
    given = field(body, submit.job) if submit.job else None
    job = str(given) if type(given) in (str, int) and 0 < len(str(given)) <= 200 else ""
    whole = without(body, OF_THE_REQUEST)
    body = without(whole, submit.extra_fields, [submit.success])
    is_created = status in _CREATED or job not in ("", "0")
    doubt = _doubt(body, is_created, requests)
    # An extra field may still be of a new record, so it counts against a second submission.
    if doubt and not is_created and (flag := _refusal_flag(whole, requests)):
        return Refused(f"The service did not take {requests.key}: its {flag} is false.")
    if submit.job and not job:
        doubt = doubt or f'Its reply has no "{submit.job}", which lab.submit.job names'
    handle = Handle(requests.sample.id, not doubt, _disputed(body, requests), job)
    return InDoubt(doubt, handle) if doubt else handle


def _statements(body: Any, requests: Requests) -> Iterator[Statement]:
    """Yields the progress fields and `accepted` flags in a submission's reply, at any depth.

    A state for which `_means_taken` is true is given the meaning "waiting".
    """
    for part in objects_in(body):
        for statement in statements_in(part, _USUAL):
            may_be_listed = statement.is_state and statement.meaning not in _GOOD
            is_taken = may_be_listed and _means_taken(statement.value, requests)
            yield statement._replace(meaning=ProgressMeaning.WAITING) if is_taken else statement
        for key, value in part.items():
            if is_among(key, ["accepted"]) and (flag := truth(value)) is not None:
                meaning = ProgressMeaning.ANSWERED if flag else ProgressMeaning.FAILED
                yield Statement(part, key, value, meaning, is_state=False)


def _refusal_flag(body: Any, requests: Requests) -> str:
    """The name of a false flag, like `success`, that proves a submission was refused, or ""."""
    submit, statements = requests.settings.submit, list(_statements(body, requests))
    states = (statement.meaning for statement in statements if statement.is_state)
    is_under_way = any(state in (ProgressMeaning.WAITING, ProgressMeaning.DONE) for state in states)
    if is_under_way or _has_new_id(body):
        return ""
    if submit.success:
        return submit.success if truth(field(body, submit.success)) is False else ""
    # Only a bare "no" is certain. Any other field may be of a record that has just been made.
    failures = [
        statement
        for statement in statements
        if statement.meaning == ProgressMeaning.FAILED
        or re.fullmatch(r"4\d\d", str(statement.value))
    ]
    rest = without(body, [*EXPLAINING, "code", *(statement.key for statement in failures)])
    has_other_fields = not all(is_empty(leaf) for _, leaf in leaves(rest))
    if has_other_fields or any(statement.meaning in _GOOD for statement in statements):
        return ""
    flags = (statement for statement in failures if is_among(statement.key, SUCCESS_WORDS))
    keys = (statement.key for statement in flags if truth(statement.value) is False)
    return next((key for key in keys if not is_among(key, submit.extra_fields)), "")


def _doubt(body: Any, is_created: bool, requests: Requests) -> str:
    """Why a submission's reply does not prove that the sample was accepted, or "" if it does.

    The text names the setting that would settle the doubt. `is_created` says that the reply has
    status 201 or 202, or a job number.
    """
    submit, statements = requests.settings.submit, list(_statements(body, requests))
    if submit.success:
        if truth(value := field(body, submit.success)) or _means_taken(value, requests):
            return ""
        return (
            f'Its reply has no true "{submit.success}", which lab.submit.success names, and is no '
            "certain refusal. List any other value that means success in lab.submit.taken"
        )
    if keys := [
        statement.key for statement in statements if statement.meaning == ProgressMeaning.FAILED
    ]:
        return (
            f'Its reply reports a failure in "{shortened(keys[0]):.60}". If that says nothing of '
            f"the submission, set {setting('submit.extra_fields', [*submit.extra_fields, *keys])}"
        )
    if is_created:
        return ""
    # A refusal may come with status 200, in any words. So the reply has to show a success.
    words = [
        statement.value for statement in statements if statement.meaning == ProgressMeaning.UNLISTED
    ]
    if not words and not _shows_success(body, statements, requests):
        words, keys = _unknown_parts(body, statements, requests)
    lines = []
    if words:
        lines.append(setting("submit.taken", [*submit.taken, *words]))
    if keys:
        lines.append(setting("submit.extra_fields", [*submit.extra_fields, *keys]))
    if not lines:
        return ""
    return f"Its reply is not understood. If it means success, set {' and '.join(lines)}"


def _shows_success(body: Any, statements: list[Statement], requests: Requests) -> bool:
    """Whether a submission's reply has a word or flag for success, an id, or all sent fields.

    The sent fields count only if no message comes with them.
    """
    sent, parts = requests.submission()[1], list(objects_in(body))
    is_explained = any(is_among(key, EXPLAINING) and part[key] for part in parts for key in part)
    texts = (leaf for path, leaf in leaves(body) if isinstance(leaf, str) or not path)
    return (
        any(statement.meaning in _GOOD for statement in statements)
        or body is True
        or any(_means_taken(text, requests) for text in texts)
        or _has_new_id(body)
        or (bool(sent) and not is_explained and any({*part} >= {*sent} for part in parts))
    )


def _unknown_parts(
    body: Any, statements: list[Statement], requests: Requests
) -> tuple[list[str], list[str]]:
    """The contents of a submission's reply that are not understood: (texts, paths of the rest).

    Progress fields, empty values and values that repeat the submission are left out.
    """
    sent, texts, paths = dict(leaves(requests.submission()[1])), [], []
    for path, leaf in leaves(without(body, [statement.key for statement in statements])):
        if not (is_empty(leaf) or leaf in (requests.sample.id, sent.get(path))):
            text = without_figures(shortened(str(leaf)), _ANY_FIGURE)
            if not path or (isinstance(leaf, str) and text != _ANY_FIGURE):
                texts.append(text)
            else:
                paths.append(path)
    return texts, paths


def _means_taken(value: Any, requests: Requests) -> bool:
    """Whether a value is a word or an HTTP status which says that the service has the sample."""
    settings, text = requests.settings, shortened(str(value))
    if is_among(text, settings.submit.taken):
        return True
    usual = [*SUCCESS_WORDS, *_USUAL.done, *_USUAL.waiting, "200", "201", "202"]
    words = [*usual, *settings.result.done, *settings.result.waiting]
    masked = without_figures(text, _ANY_FIGURE)
    return is_among(text.rstrip(".!"), words) or is_among(masked, settings.submit.taken)


def _disputed(body: Any, requests: Requests) -> str:
    """The path of a field in a submission's reply that contradicts the order, or "" if none."""
    body = without(body, requests.settings.result.extra_fields)
    try:
        requests.echoes().check_all(body, [body])
    except WrongEcho as wrong_echo:
        return wrong_echo.path
    return ""


def _has_new_id(body: Any) -> bool:
    """Whether a receipt has an id or a job, at any depth, that is not empty, 0 or -1."""
    fields = (item for part in objects_in(body) for item in part.items())
    return any(is_among(key, _IDS) and value and value not in ("0", -1) for key, value in fields)
