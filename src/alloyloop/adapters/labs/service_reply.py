"""Classifying the reply to a request for a result. docs/how-to/http-lab.md states these rules."""

import json
from collections.abc import Sequence
from typing import Any

from alloyloop.adapters.labs.echoes import Echoes, WrongEcho
from alloyloop.adapters.labs.quotes import setting, shortened
from alloyloop.adapters.labs.result_rows import ResultFields, result_rows
from alloyloop.adapters.labs.service_answers import Answer, Finished, Misfit, UnderWay, Unknown
from alloyloop.adapters.labs.service_fields import UnexplainedFields
from alloyloop.adapters.labs.service_page import Page, is_among, is_empty, reaches
from alloyloop.adapters.labs.service_paging import check_complete, check_is_no_first_page
from alloyloop.adapters.labs.service_progress import (
    about_the_job,
    all_statements,
    is_under_way,
    objection,
)
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_states import Meaning, Statement
from alloyloop.adapters.labs.service_units import convertible_unit, is_unit_field
from alloyloop.domain.errors import Refusal


def classify(pages: Sequence[Page], requests: Requests) -> Answer:
    """The answer that a reply's pages give. Raises `Refusal` if they contradict the order."""
    result, echoes = requests.settings.result, requests.echoes()
    said = all_statements(pages, requests)
    if is_under_way(said):
        if not any(one.is_state and one.meaning == Meaning.WAITING for one in said):
            check_is_no_first_page(pages[0], result)
        return UnderWay()
    has_values = _has_values(_rows(pages, said, echoes, requests), requests)
    said = about_the_job(said, pages, has_values, requests)
    if found := objection(said, result, pages):
        return found
    meanings = {one.meaning for one in said}
    is_done, rows = Meaning.DONE in meanings, _rows(pages, said, echoes, requests)
    replicates = [(page, one) for page in pages for one in page.replicates if not is_empty(one)]
    if not replicates and any(page.size > len(page.replicates) for page in pages):
        return Misfit("lab.result.discard leaves out all of its replicates")
    fields = ResultFields(requests.spec, rows)
    keys = [
        fields.keys[name] for name in (*requests.sample.awaited, "status") if name in fields.keys
    ]
    filled = [any(not _is_blank(row.get(key), requests) for key in keys) for row in rows]
    unexplained = UnexplainedFields(requests, said, fields.unread)
    if not any(filled) and not is_done:
        if _names_a_result([one for _, one in replicates], keys, requests):
            if Meaning.SUCCESS not in meanings:
                return UnderWay()
        else:
            return _without_results(pages, unexplained.that_are_filled(pages), requests)
    if result.state and not any(one.key == result.state for one in said):
        hint = "In lab.result.state, dots reach into objects"
        return Misfit(f'the service\'s reply has no state in "{result.state}". {hint}', any(filled))
    if not rows:
        return Misfit(f"it is finished, and has nothing {_place(result.values)}")
    if any(filled) and (names := unexplained.that_could_mean_unfinished(pages)):
        return Misfit(_undeclared(names, result.extra_fields, is_done), has_values=True)
    if is_done and not _is_all_done(pages, said):
        return Misfit("some of its replicates are marked as done, and others have no state", True)
    provisional = not (is_done or Meaning.SUCCESS in meanings)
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


def classify_table(page: Page, requests: Requests) -> Answer | None:
    """What bars reading a file with this page of rows, if anything does.

    The file stands for a done state, and its own columns for states are heard like a reply's.
    """
    said = all_statements([page], requests)
    if is_under_way(said):
        return UnderWay()
    said.append(Statement({}, "", "", Meaning.DONE, is_state=True))
    check_complete([page], [], requests.settings.result)
    try:
        has_values = _has_values(page.replicates, requests)
    except Refusal:  # The file is kept, and refused then.
        has_values = True
    return objection(about_the_job(said, [page], has_values, requests), requests.settings.result)


def _has_values(rows: list[dict[str, Any]], requests: Requests) -> bool:
    fields = ResultFields(requests.spec, rows)
    return any(fields.gives(row, name) for row in rows for name in requests.spec.measured)


def _rows(
    pages: Sequence[Page], said: Sequence[Statement], echoes: Echoes, requests: Requests
) -> list[dict[str, Any]]:
    """The replicates as rows, without their states and echoes, but with their extra fields."""
    settings, rows = requests.settings, []
    states = {(id(one.part), one.key) for one in said}
    try:
        for page in pages:
            for one, given in page.as_given:
                if isinstance(one, dict) and one:
                    own = {key: cell for key, cell in one.items() if (id(one), key) not in states}
                    extra = {_label(key, echoes): given[key] for key in given if key not in one}
                    rows.append(extra | result_rows(own, echoes, settings.results)[0])
                elif not is_empty(one):
                    rows += result_rows([one], echoes, settings.results)
            echoes.check_all(page.body, page.envelopes, skip=page.replicates)
    except WrongEcho as wrong:
        line = setting("result.extra_fields", [*settings.result.extra_fields, wrong.path])
        raise Refusal(f"its result {wrong}. If that is not about the order, set {line}") from None
    except Refusal as refusal:
        raise Refusal(f"its result {refusal}") from None
    return rows


def _label(key: str, echoes: Echoes) -> str:
    """An extra field is kept with the sample, and must not pass for a column with a meaning."""
    is_taken = is_among(key, [*echoes.names, "status"]) or is_unit_field(
        key, [*echoes.spec.measured]
    )
    return f"service.{key}" if is_taken else key


def _is_all_done(pages: Sequence[Page], said: Sequence[Statement]) -> bool:
    """Whether an envelope says that the sample is done, or else every replicate does."""
    done = {id(one.part) for one in said if one.meaning == Meaning.DONE}
    if any(id(part) in done for page in pages for part in page.envelopes):
        return True
    each = (page.parts_of(one) for page in pages for one in page.replicates if not is_empty(one))
    return all(any(id(part) in done for part in parts) for parts in each)


def _names_a_result(replicates: list[Any], keys: Sequence[str], requests: Requests) -> bool:
    """Whether the reply has the field of a result, although that is still blank."""
    mapping = requests.settings.results
    paths = [mapping.get(key, key) for key in keys]
    return any(not isinstance(one, dict) or reaches(one, p) for one in replicates for p in paths)


def _without_results(pages: Sequence[Page], others: list[str], requests: Requests) -> Answer:
    """The answer of a reply that has no field of a result, and does not say that it is done."""
    path = requests.settings.result.values
    has_empty_values = all(page.has_path and is_empty(page.values) for page in pages)
    if others and not has_empty_values:
        wanted = " or ".join(requests.sample.awaited)
        return Misfit(
            f"the service's reply has no {wanted} {_place(path)}. Check lab.result.values "
            "and lab.results"
        )
    return UnderWay() if others else Unknown()


def _undeclared(names: list[str], extra_fields: Sequence[str], is_done: bool) -> str:
    listed = shortened(", ".join(map(json.dumps, names)))
    line = setting("result.extra_fields", [*extra_fields, *names])
    doubt = "that there are further pages" if is_done else "that its values are not final"
    key = "lab.result.next" if is_done else "lab.result.state"
    return (
        f"the service's reply has {listed}, which could mean {doubt}. If one of them tells that, "
        f"name it in {key}. If none does, set {line}"
    )


def _is_blank(cell: Any, requests: Requests) -> bool:
    return cell is None or requests.spec.is_blank(str(cell).strip())


def _place(path: str | None) -> str:
    return f'under "{path}"' if path else "at its top level"
