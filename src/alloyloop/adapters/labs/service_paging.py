"""Where a service's next page is, and whether the pages that were read are all of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from alloyloop.adapters.labs.quotes import setting
from alloyloop.adapters.labs.remote import field, leaves
from alloyloop.adapters.labs.service_page import (
    ReplyPage,
    is_empty,
    paging_objects,
    truth,
    word_key,
)
from alloyloop.adapters.labs.service_settings import Result
from alloyloop.domain.errors import Refusal

_FULL_PAGE = 10
"""The smallest usual size of a page. A list of this length or more may be incomplete."""
_NEXT = ("next", "@odata.nextlink")
_TOTALS = ("total", "totalcount", "totalitems", "totalelements", "@odata.count")
_PAGE_COUNT = re.compile(r".*(pages|pagecount|lastpage)")
_PAGE_SIZES = ("pagesize", "perpage", "limit")
_SAYS_MORE = re.compile(
    r"next(?!js).*|@odata.nextlink|has(next|more).*|more|cursor|continuation.*|(is)?truncated"
)
_SAYS_LAST = re.compile(r"(is)?last(page)?")
_POSITIONS = ("page", "offset", "previous", "prev", "first", "last", "self", "url")
_ADDRESS = re.compile(r"https?://|[/?.]")
_PARAMETER = r'\s*;\s*([^\s;,=]+)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^\s;,]*))?'
_LINK = re.compile(rf"<([^<>]*)>((?:{_PARAMETER})*)")


def is_paging_field(key: str, value: Any, is_list: bool) -> bool:
    """Whether a field is a known paging field, such as `total` or `next`, with a fitting value.

    `is_list` says whether the reply's results are a list.
    """
    name = word_key(key)
    if name in ("count", *_TOTALS, *_PAGE_SIZES) or _PAGE_COUNT.fullmatch(name):
        return is_empty(value) or _whole_number(value) is not None
    if _SAYS_MORE.fullmatch(name):
        return is_list or not value
    return name in _POSITIONS


def next_link(page: ReplyPage, result: Result) -> str | None:
    """The link to the next page, from the `Link` header or the body, or None on the last page.

    Refuses a next page that is not given as an address.
    """
    if result.next is False:
        return None
    if linked := _link_header(page, "next"):
        return linked
    if result.next:
        link = field(page.body, result.next)
    else:
        top = [page.body, *paging_objects(page.body)] if isinstance(page.body, dict) else []
        fields = (item for part in page.envelopes or top for item in part.items())
        link = next((value for key, value in fields if value and word_key(key) in _NEXT), None)
    link = link.get("href", link) if isinstance(link, dict) else link
    if not link:
        return None
    if not (isinstance(link, str) and _ADDRESS.match(link)):
        raise Refusal(
            "its next page is not given as an address. If its results have no pages, set "
            "lab.result.next = false"
        )
    return link


def check_has_no_unknown_link(page: ReplyPage, result: Result) -> None:
    """Refuses a list that links to further results in a field that the spec does not name.

    Beside such a link, "not done" may only mean that pages follow, and would then last for ever.
    """
    if not (page.is_list and page.size):
        return
    for key, value in _paging_fields(page, result):
        is_link = _SAYS_MORE.fullmatch(word_key(key)) and _ADDRESS.match(str(value))
        if is_link and result.next is None and word_key(key) not in _NEXT:
            raise _may_be_incomplete(key, page.size, result)


def check_complete(
    pages: Sequence[ReplyPage], unexplained: Iterable[tuple[str, Any]], result: Result
) -> None:
    """Refuses if the pages' fields or headers suggest that more replicates exist than were read.

    A mere hint is ignored if something else shows that the list is whole. `unexplained` has (key,
    value) for each value around the list that has no known meaning.
    """
    last, n_read = pages[-1], sum(page.size for page in pages)
    fields = list(_paging_fields(last, result))
    verdicts = [(key, _shows_more(_name(key), value, pages, result)) for key, value in fields]
    if key := next((key for key, shows_more in verdicts if shows_more), ""):
        raise _may_be_incomplete(key, n_read, result)
    if (
        len(pages) > 1
        or result.next is not None
        or any(verdict is False for _, verdict in verdicts)
    ):
        return
    own_links = [value for key, value in fields if word_key(key) in ("first", "self")]
    doubts = [key for key, value in fields if _hints_at_pages(_name(key), value, n_read, own_links)]
    if n_read >= _FULL_PAGE:
        doubts += [key for key, value in unexplained if _could_mean_more(value, n_read)]
    if doubts:
        raise _may_be_incomplete(doubts[0], n_read, result, "lab.result.next = false")


def _shows_more(name: str, value: Any, pages: Sequence[ReplyPage], result: Result) -> bool | None:
    """True if a field shows that more results follow, False if that none do, and otherwise None."""
    number, n_read = _whole_number(value), sum(page.size for page in pages)
    if _SAYS_MORE.fullmatch(name):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)) and re.match(r"next(?!page|cursor).", name):
            return None
        is_waived = name in _NEXT and result.next is False
        return not (is_waived or is_empty(value) or truth(value) is False)
    if number is None:
        is_last = truth(value) if _SAYS_LAST.fullmatch(name) else None
        return None if is_last is None else not is_last
    if _PAGE_COUNT.fullmatch(name):
        return number > len(pages)
    if name == "count":  # Some services count each page by itself.
        return None if number in (n_read, pages[-1].size) else True
    if name in _TOTALS:
        return number != n_read
    if re.search(r"total|(item|record|result|row)s?count|contentrange", name) and number >= n_read:
        return number > n_read
    return False if name in _PAGE_SIZES and number > n_read else None


def _hints_at_pages(name: str, value: Any, n_read: int, own_links: Sequence[Any]) -> bool:
    """Whether a field suggests that the `n_read` results are only one page of several.

    It does if it is a page size that they fill, the position of a full page, or a link to a last
    page that is not among the page's `own_links`.
    """
    if name == "last":
        return isinstance(value, str) and bool(_ADDRESS.match(value)) and value not in own_links
    if name in (*_PAGE_SIZES, "size"):
        return _whole_number(value) == n_read
    return name in ("page", "currentpage", "offset") and n_read >= _FULL_PAGE


def _could_mean_more(value: Any, n_read: int) -> bool:
    """Whether a value could mean more pages: a flag, a count over `n_read`, or a query link."""
    if isinstance(value, str) and _ADDRESS.match(value):
        return "?" in value
    return isinstance(value, bool) or (
        not isinstance(value, float) and (_whole_number(value) or 0) > n_read
    )


def _may_be_incomplete(key: str, n_read: int, result: Result, line: str = "") -> Refusal:
    """The refusal of a list that the field `key` suggests is incomplete.

    `line` is the setting that overrules the field. By default it adds the field to `extra_fields`.
    """
    line = line or setting("result.extra_fields", [*result.extra_fields, key])
    return Refusal(
        f'the {n_read} results that were read may not be all, going by its "{key:.60}". Name the '
        "link to the next page in lab.result.next, or ask for a larger page in lab.result.path. "
        f"If that field is not about further results, set {line}"
    )


def _paging_fields(page: ReplyPage, result: Result) -> Iterator[tuple[str, Any]]:
    """Yields (name, value) for each HTTP header, and each scalar outside the list of results.

    The name of a nested value is the first key on its path that matches `_SAYS_MORE`, such as
    `next`, or else its own key.
    """
    for name, value in page.headers.items():
        is_range = name == "content-range" and not value.startswith("bytes")
        yield name, value.rpartition("/")[2] if is_range else value
    for relation in ("first", "last"):
        if link := _link_header(page, relation):
            yield relation, link
    if not page.envelopes:
        return
    for path, leaf in leaves(page.body):
        if not path.startswith(f"{result.values}."):
            steps = [path] if path.startswith("@") else path.removesuffix(".href").split(".")
            yield (
                next((step for step in steps if _SAYS_MORE.fullmatch(word_key(step))), steps[-1]),
                leaf,
            )


def _name(key: str) -> str:
    """The key of a field or header for comparison, so that `X-Next-Page` equals `next_page`."""
    return word_key(re.sub(r"^(x-)?(pagination-)?", "", key))


def _link_header(page: ReplyPage, relation: str) -> str | None:
    """The address in the `Link` header that has this relation (RFC 8288), or None.

    httpx's parser misses it if the address holds a semicolon, or a link has several relations.
    """
    for link in _LINK.finditer(page.headers.get("link", "")):
        parameters = re.findall(_PARAMETER, link[2])
        relations = next((value for name, value in parameters if name.lower() == "rel"), "")
        if relation in relations.strip("\"'").lower().split():
            return link[1].strip()
    return None


def _whole_number(value: Any) -> int | None:
    """The value as an integer of at most 12 digits and no sign, or None if it is not one."""
    text = str(value).removesuffix(".0")
    return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None
