"""The fields in which a service says how far a sample is, and what each of them says."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from alloyloop.adapters.labs.remote import field, leaves
from alloyloop.adapters.labs.service_page import (
    JsonObject,
    ReplyPage,
    is_among,
    is_empty,
    truth,
    word_key,
)
from alloyloop.adapters.labs.service_settings import ANY_OTHER, Result
from alloyloop.domain.quantities.numbers import BLANKS

STATE_FIELDS = ("state", "status")
"""The names of the fields that hold a state by default."""
SUCCESS_WORDS = ("success", "ok")
"""The words for success, both as a state and as the name of a flag."""
_COMPLETION_FLAGS = ("complete", "completed", "done", "finished")
_FAILURES = (
    *("failed", "fail", "failure", "error", "cancelled", "canceled", "aborted", "rejected"),
    *("retracted", "invalid"),
)
_ERROR_FIELD = re.compile(r"errors?(message|msg|text|code)?|exception")
_DEVIATION = re.compile(r"(±|\+/?-)? ?[\d.,]+(e-?\d+)? ?%?")


class ProgressMeaning(Enum):
    """What one field of a reply says about a sample's progress."""

    WAITING = auto()
    DONE = auto()
    FAILED = auto()
    UNLISTED = auto()
    """A state that is listed under none of done, waiting and failed."""
    SUCCESS = auto()
    """The word "success" or "ok", which may be about the sample or only about the request."""
    ANSWERED = auto()
    """A sign that only the request succeeded, like `"success": true` or `"status": 200`."""
    NOTHING = auto()
    """A field for errors that holds none."""


class Statement(NamedTuple):
    """One field of a reply that says how far a sample is, with its meaning."""

    part: JsonObject
    """The object that holds the field."""
    key: str
    value: Any
    meaning: ProgressMeaning
    is_state: bool
    """Whether the field is a state, and not a flag or an error."""


def page_statements(page: ReplyPage, result: Result) -> list[Statement]:
    """The fields of one page that report the sample's progress, each with its meaning.

    They are taken from the replicates, and from the objects around them.
    """
    statements = [statement for part in page.parts for statement in statements_in(part, result)]
    rows = {id(row) for row in page.replicates}

    def counts(statement: Statement) -> bool:
        """Whether to use this progress field.

        If `lab.result.state` names a field, a state in another field is used only if it is a
        failure or belongs to a replicate.
        """
        if not (result.state and statement.is_state) or statement.key == result.state:
            return True
        is_own = id(statement.part) in rows and (
            page.is_list or word_key(statement.key) == "status"
        )
        return is_own or statement.meaning == ProgressMeaning.FAILED

    return list(filter(counts, statements))


def statements_in(part: JsonObject, result: Result) -> Iterator[Statement]:
    """Yields each field of one JSON object that reports progress, with its meaning."""
    if result.state and _is_plain(state := field(part, result.state)):
        is_state = not isinstance(state, bool)
        yield Statement(part, result.state, state, _of_state(state, result), is_state)
    for key, value in part.items():
        if key == result.state:
            continue
        if is_among(key, STATE_FIELDS) and _is_plain(value):
            meaning = _of_other_state(value, result) if result.state else _of_state(value, result)
            yield Statement(part, key, value, meaning, True)
        elif field_meaning := _of_field(re.sub(r"^(is|has)", "", word_key(key)), value, result):
            yield Statement(part, key, value, field_meaning, False)


def _of_state(state: Any, result: Result) -> ProgressMeaning:
    """Classifies the value of a reply's main state field as done, waiting, failed and so on.

    That field is the one that `lab.result.state` names, or else `state` or `status`.
    """
    if meaning := _listed(state, result):
        return meaning
    if result.state and "done" not in result.model_fields_set:
        if state is True or is_among(state, SUCCESS_WORDS):
            return ProgressMeaning.DONE
        if state is False:
            return ProgressMeaning.WAITING
    if not result.state and is_among(state, SUCCESS_WORDS):
        return ProgressMeaning.SUCCESS
    if not result.state and is_among(state, ["200"]):
        return ProgressMeaning.ANSWERED
    return ProgressMeaning.WAITING if ANY_OTHER in result.waiting else ProgressMeaning.UNLISTED


def _of_other_state(state: Any, result: Result) -> ProgressMeaning:
    """Classifies a state in a field other than `lab.result.state`. The result is never `DONE`."""
    meaning = _listed(state, result)
    if meaning == ProgressMeaning.DONE or is_among(state, [*SUCCESS_WORDS, "200"]):
        return ProgressMeaning.ANSWERED
    return meaning or ProgressMeaning.UNLISTED


def _of_field(name: str, value: Any, result: Result) -> ProgressMeaning | None:
    """What a flag or an error field, like `done` or `error`, says of progress. None for others.

    `name` is the field's `word_key`, without a leading "is" or "has".
    """
    flag, is_blank = truth(value), is_empty(value) or str(value).lower() in BLANKS
    if name in _COMPLETION_FLAGS and flag is not None and word_key(value) != "1":  # 1 may count.
        return ProgressMeaning.DONE if flag else ProgressMeaning.WAITING
    if name in SUCCESS_WORDS and not is_empty(value):
        return (
            ProgressMeaning.ANSWERED
            if flag or is_among(value, SUCCESS_WORDS)
            else ProgressMeaning.FAILED
        )
    if _ERROR_FIELD.fullmatch(name):
        if is_blank or flag is False:
            return ProgressMeaning.NOTHING
        return (
            None if name == "error" and _DEVIATION.fullmatch(str(value)) else ProgressMeaning.FAILED
        )
    # A failure counts as a flag or a date, like `cancelled_at`, and as the word in any field.
    if _listed(name.removesuffix("at"), result) == ProgressMeaning.FAILED:
        if is_blank or flag is False:
            return ProgressMeaning.NOTHING
        if flag or name.endswith("at"):
            return ProgressMeaning.FAILED
    words = [leaf for _, leaf in leaves(value)] if name in STATE_FIELDS else [value]
    texts = (
        word
        for word in words
        if isinstance(word, str) and word[:1].isalpha() and truth(word) is None
    )
    return (
        ProgressMeaning.FAILED
        if any(_listed(word, result) == ProgressMeaning.FAILED for word in texts)
        else None
    )


def _listed(state: Any, result: Result) -> ProgressMeaning | None:
    """`FAILED`, `DONE` or `WAITING`, by the list of `result` that holds `state`; else None.

    Lists that the spec sets are searched before default ones. A usual word for failure is `FAILED`
    even if no list has it.
    """
    lists = {
        "failed": ProgressMeaning.FAILED,
        "done": ProgressMeaning.DONE,
        "waiting": ProgressMeaning.WAITING,
    }
    names = sorted(lists, key=lambda name: name not in result.model_fields_set)
    usual = ProgressMeaning.FAILED if is_among(state, _FAILURES) else None
    return next((lists[name] for name in names if is_among(state, getattr(result, name))), usual)


def _is_plain(value: Any) -> bool:
    """Whether a JSON value is a scalar other than null or the empty string."""
    return not (is_empty(value) or isinstance(value, dict | list))
