"""The fields of a reply whose meaning neither the contract nor the spec gives.

Any such field could mean "not finished" or "more pages", in words that no list has. So values are
read beside one only if the reply also says that the sample is done.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from alloyloop.adapters.labs.remote import SAMPLE_ID, leaves
from alloyloop.adapters.labs.service_identity import LINEAGE_FIELDS, sample_ids
from alloyloop.adapters.labs.service_page import (
    PAGING_OBJECTS,
    JsonObject,
    ReplyPage,
    is_empty,
    word_key,
)
from alloyloop.adapters.labs.service_paging import is_paging_field
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_states import ProgressMeaning, Statement
from alloyloop.adapters.labs.service_units import is_unit_field

_IDS_AND_TIMES = (
    *("id", "uid", "uuid", "job", "jobid", "requestid"),
    *("at", "date", "timestamp", "createdat", "updatedat", "runtime", "took"),
)
_ID_OR_TIME = re.compile(r"(?i:(\b|_)(id|at|time|timestamp))$|[a-z](Id|ID|At)$")


class UnexplainedFields:
    """Finds the fields of a reply that have no known meaning."""

    def __init__(
        self, requests: Requests, statements: Sequence[Statement], unread: Collection[str]
    ) -> None:
        """Collects the fields whose meaning is known from the spec or from `statements`.

        `unread` are the keys that the reader of result files ignores.
        """
        settings, result = requests.settings, requests.settings.result
        declared = [result.values, result.state, result.next, *settings.results.values()]
        paths = [path for path in (*declared, *requests.echoes().names) if path]
        self._known = {*paths, *(step for path in paths for step in path.split("."))}
        self._properties = [*requests.spec.measured, *self._known]
        self._known |= {*LINEAGE_FIELDS, *result.discard}
        self._sent = requests.submission()[1]
        self._unread = unread
        self._states = {(id(statement.part), statement.key) for statement in statements}
        self._done = {
            id(statement.part)
            for statement in statements
            if statement.meaning == ProgressMeaning.DONE
        }

    def that_could_mean_unfinished(self, pages: Sequence[ReplyPage]) -> list[str]:
        """The sorted names of unknown fields in the parts of a reply that are not marked done.

        A done state in an object around the results applies to all that is in it. One in a list
        item applies only to that item.
        """
        fields: list[tuple[str, Any]] = []
        for page in pages:
            if self._is_done(page.envelopes):
                continue
            if page.is_list or not self._is_done(page.parts):
                fields += self._in_envelopes(page.envelopes, page.is_list)
            for replicate in page.replicates:
                if not self._is_done(parts := page.parts_of(replicate)):
                    fields += self._in_replicate(parts)
        return sorted({key for key, _ in fields})

    def around_a_list(self, page: ReplyPage) -> list[tuple[str, Any]]:
        """(key, value) for each unknown scalar in the objects around the list of results.

        Ids and times are left out.
        """
        fields = self._in_envelopes(page.envelopes, True)
        inner = ((key, *leaf) for key, value in fields for leaf in leaves({key: value}))
        return [(key, leaf) for key, path, leaf in inner if not _ID_OR_TIME.search(path)]

    def that_are_filled(self, pages: Sequence[ReplyPage]) -> list[str]:
        """The sorted names of the pages' fields that have no known meaning and are not empty."""
        fields = self._in_envelopes([part for page in pages for part in page.parts], True)
        return sorted({key for key, value in fields if not is_empty(value)})

    def _is_done(self, parts: Iterable[JsonObject]) -> bool:
        """Whether any of these objects says that the sample is done."""
        return any(id(part) in self._done for part in parts)

    def _in_envelopes(
        self, parts: Sequence[JsonObject], is_list: bool
    ) -> Iterator[tuple[str, Any]]:
        """Yields (key, value) for each field of `parts` that is unknown and not about paging."""
        for part in parts:
            for key, value in self._in(part):
                is_paging_object = key in PAGING_OBJECTS and isinstance(value, dict)
                if not (is_paging_object or is_paging_field(key, value, is_list)):
                    yield key, value

    def _in_replicate(self, parts: Sequence[JsonObject]) -> Iterator[tuple[str, Any]]:
        """Yields (key, value) for each unknown field of one replicate.

        `parts` has the replicate's own object, and then its nested objects.
        """
        for position, part in enumerate(parts):
            # The first part is the replicate itself, whose keys are read like headers.
            for key, value in self._in(part):
                if position > 0 or key in self._unread:
                    yield key, value

    def _in(self, part: JsonObject) -> Iterator[tuple[str, Any]]:
        """Yields (key, value) for each field of one JSON object that has no known meaning.

        These have a known meaning: the spec's own fields, states, units, ids, times, and fields
        that repeat the submission.
        """
        for key, value in part.items():
            if key in self._known or (id(part), key) in self._states:
                continue
            if is_unit_field(key, self._properties):
                continue
            if key in self._sent and self._sent[key] == value:
                continue
            if not _is_an_id_or_a_time(key, value):
                yield key, value


def _is_an_id_or_a_time(key: str, value: Any) -> bool:
    """Whether `value` is a sample id, or has a digit while `key` is in `_IDS_AND_TIMES`."""
    if isinstance(value, dict | list):
        return False
    if word_key(key) in _IDS_AND_TIMES:
        return bool(re.search(r"\d", str(value)))
    return bool(SAMPLE_ID.fullmatch(str(value)) and sample_ids([str(value)]))
