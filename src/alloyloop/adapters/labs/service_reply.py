"""Classifying the reply to a request for a result.

docs/how-to/http-lab.md and the keys of `service_settings.Result` state the rules.
"""

import json
from collections.abc import Sequence
from typing import Any

from alloyloop.adapters.labs.echoes import Echoes, WrongEcho
from alloyloop.adapters.labs.quotes import setting, shortened
from alloyloop.adapters.labs.result_rows import ResultFields, result_rows
from alloyloop.adapters.labs.service_answers import (
    Answer,
    Finished,
    UnderWay,
    Unknown,
    Unrecognised,
)
from alloyloop.adapters.labs.service_fields import UnexplainedFields
from alloyloop.adapters.labs.service_page import ReplyPage, is_among, is_empty, reaches
from alloyloop.adapters.labs.service_paging import check_complete, check_has_no_unknown_link
from alloyloop.adapters.labs.service_progress import (
    about_the_job,
    all_statements,
    blocking_answer,
    is_under_way,
)
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_states import ProgressMeaning, Statement
from alloyloop.adapters.labs.service_units import convertible_unit, is_unit_field
from alloyloop.domain.errors import Refusal


def classify(pages: Sequence[ReplyPage], requests: Requests) -> Answer:
    """Classifies a JSON reply as `Unknown`, `UnderWay`, `Finished`, `Failed` or `Unrecognised`.

    Raises `Refusal` if they contradict the order, may be incomplete, or state a wrong unit.
    """
    result, echoes = requests.settings.result, requests.echoes()
    statements = all_statements(pages, requests)
    if is_under_way(statements):
        if not any(
            statement.is_state and statement.meaning == ProgressMeaning.WAITING
            for statement in statements
        ):
            check_has_no_unknown_link(pages[0], result)
        return UnderWay()
    has_values = _has_values(_rows(pages, statements, echoes, requests), requests)
    statements = about_the_job(statements, pages, has_values, requests)
    if blocked := blocking_answer(statements, result, pages):
        return blocked
    meanings = {statement.meaning for statement in statements}
    is_done, rows = ProgressMeaning.DONE in meanings, _rows(pages, statements, echoes, requests)
    replicates = [
        (page, replicate)
        for page in pages
        for replicate in page.replicates
        if not is_empty(replicate)
    ]
    if not replicates and any(page.size > len(page.replicates) for page in pages):
        return Unrecognised("lab.result.discard leaves out all of its replicates")
    fields = ResultFields(requests.spec, rows)
    keys = [
        fields.keys[name] for name in (*requests.sample.awaited, "status") if name in fields.keys
    ]
    filled = [any(not _is_blank(row.get(key), requests) for key in keys) for row in rows]
    unexplained = UnexplainedFields(requests, statements, fields.unread)
    if not any(filled) and not is_done:
        if _has_result_field([replicate for _, replicate in replicates], keys, requests):
            if ProgressMeaning.SUCCESS not in meanings:
                return UnderWay()
        else:
            return _without_results(pages, unexplained.that_are_filled(pages), requests)
    if result.state and not any(statement.key == result.state for statement in statements):
        hint = "In lab.result.state, dots reach into objects"
        return Unrecognised(
            f'the service\'s reply has no state in "{result.state}". {hint}', any(filled)
        )
    if not rows:
        return Unrecognised(f"it is finished, and has nothing {_place(result.values)}")
    if any(filled) and (names := unexplained.that_could_mean_unfinished(pages)):
        return Unrecognised(
            _unexplained_cause(names, result.extra_fields, is_done), has_values=True
        )
    if is_done and not _is_all_done(pages, statements):
        return Unrecognised(
            "some of its replicates are marked as done, and others have no state", True
        )
    provisional = not (is_done or ProgressMeaning.SUCCESS in meanings)
    has_gaps = not all(filled) or len(rows) < sum(len(page.replicates) for page in pages)
    if provisional and has_gaps:
        return UnderWay()
    if pages[0].is_list:
        check_complete(pages, unexplained.around_a_list(pages[-1]), result)
    for (page, replicate), row in zip(replicates, rows, strict=True):
        for name, key in fields.keys.items():
            if name in requests.spec.measured and fields.gives(row, name):
                path = requests.settings.results.get(key, key)
                if unit := convertible_unit(page, replicate, name, path, requests):
                    row[f"{name}_unit"] = unit
    return Finished(rows, None, any(filled), provisional, frozenset(echoes.agreed))


def classify_table(page: ReplyPage, requests: Requests) -> Answer | None:
    """`UnderWay`, `Failed` or `Unrecognised` if a returned table may not be read, else None.

    Returning a file counts as saying "done", but the table's own columns for states are read like a
    reply's fields.
    """
    statements = all_statements([page], requests)
    if is_under_way(statements):
        return UnderWay()
    statements.append(Statement({}, "", "", ProgressMeaning.DONE, is_state=True))
    check_complete([page], [], requests.settings.result)
    try:
        has_values = _has_values(page.replicates, requests)
    except Refusal:  # The file is kept, and refused then.
        has_values = True
    return blocking_answer(
        about_the_job(statements, [page], has_values, requests), requests.settings.result
    )


def _has_values(rows: list[dict[str, Any]], requests: Requests) -> bool:
    """Whether any row gives a value of a measured property."""
    fields = ResultFields(requests.spec, rows)
    return any(fields.gives(row, name) for row in rows for name in requests.spec.measured)


def _rows(
    pages: Sequence[ReplyPage], statements: Sequence[Statement], echoes: Echoes, requests: Requests
) -> list[dict[str, Any]]:
    """One row for each replicate in the pages, as in a result file.

    Progress fields and fields that repeat the order are left out. The fields listed in
    `lab.result.extra_fields` are kept. Refuses a reply that contradicts the order.
    """
    settings, rows = requests.settings, []
    states = {(id(statement.part), statement.key) for statement in statements}
    try:
        for page in pages:
            for replicate, given in page.as_given:
                if isinstance(replicate, dict) and replicate:
                    cells = {
                        key: cell
                        for key, cell in replicate.items()
                        if (id(replicate), key) not in states
                    }
                    extra = {
                        _label(key, echoes): given[key] for key in given if key not in replicate
                    }
                    rows.append(extra | result_rows(cells, echoes, settings.results)[0])
                elif not is_empty(replicate):
                    rows += result_rows([replicate], echoes, settings.results)
            echoes.check_all(page.body, page.envelopes, skip=page.replicates)
    except WrongEcho as wrong_echo:
        line = setting("result.extra_fields", [*settings.result.extra_fields, wrong_echo.path])
        raise Refusal(
            f"its result {wrong_echo.cause}. If that is not about the order, set {line}"
        ) from None
    except Refusal as refusal:
        raise Refusal(f"its result {refusal.headline}") from None
    return rows


def _label(key: str, echoes: Echoes) -> str:
    """The column header for an extra field: `key`, or `service.KEY` if `key` is reserved.

    Reserved keys are `status`, unit fields, and the names of the order's values.
    """
    if is_among(key, [*echoes.names, "status"]) or is_unit_field(key, [*echoes.spec.measured]):
        return f"service.{key}"
    return key


def _is_all_done(pages: Sequence[ReplyPage], statements: Sequence[Statement]) -> bool:
    """Whether an object around the results is marked as done, or else every replicate is."""
    done = {
        id(statement.part) for statement in statements if statement.meaning == ProgressMeaning.DONE
    }
    if any(id(part) in done for page in pages for part in page.envelopes):
        return True
    return all(
        any(id(part) in done for part in page.parts_of(replicate))
        for page in pages
        for replicate in page.replicates
        if not is_empty(replicate)
    )


def _has_result_field(replicates: list[Any], keys: Sequence[str], requests: Requests) -> bool:
    """Whether any replicate has a field for one of `keys`, even a blank one, or is no object."""
    mapping = requests.settings.results
    paths = [mapping.get(key, key) for key in keys]
    return any(
        not isinstance(replicate, dict) or reaches(replicate, path)
        for replicate in replicates
        for path in paths
    )


def _without_results(
    pages: Sequence[ReplyPage], other_fields: list[str], requests: Requests
) -> Answer:
    """Classifies a reply that has no field for a result, and does not say that it is done.

    `other_fields` names its fields that are not empty and have no known meaning. Without any, the
    answer is `Unknown`. With some, it is `UnderWay` if the place for the values is there and empty,
    and otherwise `Unrecognised`.
    """
    path = requests.settings.result.values
    has_empty_values = all(page.has_path and is_empty(page.values) for page in pages)
    if other_fields and not has_empty_values:
        wanted = " or ".join(requests.sample.awaited)
        return Unrecognised(
            f"the service's reply has no {wanted} {_place(path)}. Check lab.result.values "
            "and lab.results"
        )
    return UnderWay() if other_fields else Unknown()


def _unexplained_cause(names: list[str], extra_fields: Sequence[str], is_done: bool) -> str:
    """The cause to show for a reply whose fields `names` have no known meaning."""
    listed = shortened(", ".join(map(json.dumps, names)))
    line = setting("result.extra_fields", [*extra_fields, *names])
    doubt = "that there are further pages" if is_done else "that its values are not final"
    key = "lab.result.next" if is_done else "lab.result.state"
    return (
        f"the service's reply has {listed}, which could mean {doubt}. If one of them tells that, "
        f"name it in {key}. If none does, set {line}"
    )


def _is_blank(cell: Any, requests: Requests) -> bool:
    """Whether a value is null, or is text that the spec reads as an empty cell."""
    return cell is None or requests.spec.is_blank(str(cell).strip())


def _place(path: str | None) -> str:
    """Words for where the values should be: `under "PATH"`, or "at its top level"."""
    return f'under "{path}"' if path else "at its top level"
