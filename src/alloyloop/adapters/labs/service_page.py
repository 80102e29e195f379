"""One reply of a service, divided into its values and the objects around them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from alloyloop.adapters.labs.remote import field
from alloyloop.adapters.labs.service_settings import ANY_OTHER, ServiceSettings
from alloyloop.domain.text import fold

JsonObject = dict[str, Any]
"""A JSON object in a reply."""
PAGING_OBJECTS = ("meta", "pagination", "paging", "links", "_links")
"""The names of the objects in which a reply usually describes its pages."""
_LINKS = ("link", "links", "_links")


class ReplyPage:
    """One page of a service's JSON reply, divided into replicates and envelopes.

    An envelope is an object on the way from the top of the reply to `result.values`.
    """

    def __init__(
        self, whole: Any, settings: ServiceSettings, headers: Mapping[str, str] | None = None
    ) -> None:
        result, self._mapped = settings.result, list(settings.results.values())
        path, self._discard = result.values, result.discard
        declared = [path, result.state, result.next or None, *self._mapped, *result.discard]
        self.whole, self.body = whole, without(whole, result.extra_fields, declared)
        """The reply as it came, and without the extra fields, which no rule is to see."""
        self.headers = without(dict(headers or {}), result.extra_fields, ["link"])
        self.values = field(self.body, path) if path else self.body
        self.has_path = not path or reaches(self.body, path)
        """Whether the reply has the field that `result.values` names, even as null."""
        given = field(whole, path) if path else whole
        self.is_list = isinstance(self.values, list)
        pairs = [*zip(self.values, given, strict=True)] if self.is_list else [(self.values, given)]
        self.size = len(pairs)
        """The number of replicates, including those that `result.discard` leaves out."""
        self.as_given = [pair for pair in pairs if not self._is_discarded(pair[0])]
        """Each replicate that is not discarded, as a pair: without and with its extra fields."""
        self.replicates = [replicate for replicate, _ in self.as_given]
        self.envelopes = along(self.body, path) if path else []
        """The objects on the way to the values, and their paging objects."""
        self.envelopes += [paging for part in self.envelopes for paging in paging_objects(part)]

    def parts_of(self, replicate: Any) -> list[JsonObject]:
        """A replicate's JSON object, and its nested objects along the paths in `lab.results`."""
        if not isinstance(replicate, dict):
            return []
        inner = (part for path in self._mapped for part in along(replicate, path))
        return list({id(part): part for part in (replicate, *inner)}.values())

    @property
    def parts(self) -> list[JsonObject]:
        """The JSON objects around the results, and then the `parts_of` each replicate."""
        return [
            *self.envelopes,
            *(part for replicate in self.replicates for part in self.parts_of(replicate)),
        ]

    def _is_discarded(self, replicate: Any) -> bool:
        """Whether `result.discard` leaves this replicate out."""
        return any(
            is_among(field(part, key), words) or (ANY_OTHER in words and field(part, key))
            for key, words in self._discard.items()
            for part in self.parts_of(replicate)
        )


def without(body: Any, fields: Sequence[str], kept: Iterable[str | None] = ()) -> Any:
    """A copy of a JSON value without the fields of these names or dotted paths, at any level.

    The fields on the way to a path in `kept` stay. A list of links becomes an object, keyed by
    their relations.
    """
    kept_paths = [kept_path.split(".") for kept_path in kept if kept_path]
    kept_keys = tuple(
        _path_key(steps[: end + 1]) for steps in kept_paths for end in range(len(steps))
    )
    dropped_keys = tuple(_path_key(path.split(".")) for path in fields)
    stack: list[tuple[Any, Any, str]] = [(top := [body], 0, "")]
    while stack:
        parent, place, path = stack.pop()
        part = _links_by_relation(parent[place]) if place in _LINKS else parent[place]
        if isinstance(part, list):
            parent[place] = copy = list(part)
            stack += [(copy, position, path) for position in range(len(copy))]
        elif isinstance(part, dict):
            parent[place] = rest = {}
            for key, child in part.items():
                inner = path + _path_key(key.split("."))
                if inner.endswith(kept_keys) or not inner.endswith(dropped_keys):
                    rest[key] = child
                    stack.append((rest, key, inner))
    return top[0]


def _path_key(steps: Sequence[str]) -> str:
    """A path as text for comparing: each step's `word_key` after a dot, without list indices."""
    names = [step for step in steps if not step.isdecimal()] or steps
    return "".join(f".{word_key(name)}" for name in names)


def _links_by_relation(part: Any) -> Any:
    """A list like `[{"rel": "next", "href": URL}]` as `{"next": URL}`; anything else unchanged."""
    if not (part and isinstance(part, list)):
        return part
    for relation, address in (("rel", "href"), ("relation", "url")):
        if all(isinstance(link, dict) and {*link} >= {relation, address} for link in part):
            return {str(link[relation]): link[address] for link in part}
    return part


def along(start: Any, path: str) -> list[JsonObject]:
    """The objects that a dotted path passes through, without the value at its end."""
    steps = path.split(".")
    passed = [start, *(field(start, ".".join(steps[:end])) for end in range(1, len(steps)))]
    return [part for part in passed if isinstance(part, dict)]


def reaches(start: Any, path: str) -> bool:
    """Whether a path leads to a field, or stops early at one that is null or empty."""
    if field(start, path) is not None:
        return True
    for step in [path] if isinstance(start, dict) and path in start else path.split("."):
        if start in (None, [], {}):
            return True
        if field(start, step) is None and not (isinstance(start, dict) and step in start):
            return False
        start = field(start, step)
    return True


def paging_objects(part: JsonObject) -> Iterator[JsonObject]:
    """Yields the objects nested in `part` under keys for paging, such as `meta` and `links`."""
    stack = [part]
    while stack:
        outer = stack.pop()
        inner = [outer[key] for key in PAGING_OBJECTS if isinstance(outer.get(key), dict)]
        stack += inner
        yield from inner


def is_empty(value: Any) -> bool:
    """Whether a JSON value is null, or an empty string, list or object."""
    return value in (None, "", [], {})


def is_among(word: Any, words: Iterable[str]) -> bool:
    """Whether a word is one of `words`, ignoring case, spaces, hyphens and underscores."""
    return word_key(word) in map(word_key, words)


def truth(value: Any) -> bool | None:
    """The boolean that a flag like `true`, `"no"` or `1` means, or None if it is no flag."""
    if is_among(value, ("true", "yes", "1")):
        return True
    return False if is_among(value, ("false", "no", "0")) else None


def word_key(word: Any) -> str:
    """A word as text for comparing: no case, spaces, underscores, hyphens or final ".0"."""
    return _folded(str(word)[:500].removesuffix(".0"))


@lru_cache(maxsize=4096)
def _folded(text: str) -> str:
    """The text without case, spaces, underscores and hyphens. A leading minus sign is kept."""
    return fold(text[:1] + text[1:].replace("-", ""))
