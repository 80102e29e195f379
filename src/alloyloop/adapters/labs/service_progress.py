"""Whether a reply's statements about a sample's progress allow its values to be read."""

import json
import re
from collections.abc import Sequence

from alloyloop.adapters.labs.quotes import setting, shortened
from alloyloop.adapters.labs.service_answers import Failed, Unrecognised
from alloyloop.adapters.labs.service_page import ReplyPage, word_key
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_settings import ANY_OTHER, Result
from alloyloop.adapters.labs.service_states import ProgressMeaning, Statement, page_statements
from alloyloop.adapters.tables.rows import is_status
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.text import fold


def all_statements(pages: Sequence[ReplyPage], requests: Requests) -> list[Statement]:
    """The fields in all pages that report the sample's progress, each with its meaning.

    A field to which the spec gives another meaning does not count as a flag or an error.
    """
    spec, result = requests.spec, requests.settings.result
    mapped = (path.split(".")[-1] for path in requests.settings.results.values())
    spec_keys = {spec.columns.status, *mapped}
    for prop in spec.measured.values():
        spec_keys |= {prop.name, prop.column, prop.sd_column}
    statements = [
        statement
        for page in pages
        for statement in page_statements(page, result)
        if statement.is_state or statement.key not in spec_keys
    ]
    if not result.next:
        return statements
    # Beside the link that the spec names, `"done": false` may mean only that pages follow.
    earlier_envelopes = {id(part) for page in pages[:-1] for part in page.envelopes}
    last_envelopes = {id(part) for part in pages[-1].envelopes}
    done_at_last = {
        statement.key
        for statement in statements
        if id(statement.part) in last_envelopes and statement.meaning == ProgressMeaning.DONE
    }
    for position, statement in enumerate(statements):
        is_earlier_flag = id(statement.part) in earlier_envelopes and not statement.is_state
        if is_earlier_flag and statement.key in done_at_last:
            statements[position] = statement._replace(meaning=ProgressMeaning.DONE)
    return statements


def is_under_way(statements: Sequence[Statement]) -> bool:
    """Whether any of these progress fields says that the job has not finished yet.

    A false flag for being done does not count beside a failed state, since a job that has failed
    may never set that flag.
    """
    waiting = [
        statement for statement in statements if statement.meaning == ProgressMeaning.WAITING
    ]
    has_failed = any(
        statement.is_state and statement.meaning == ProgressMeaning.FAILED
        for statement in statements
    )
    return any(statement.is_state or not has_failed for statement in waiting)


def about_the_job(
    statements: Sequence[Statement],
    pages: Sequence[ReplyPage],
    has_values: bool,
    requests: Requests,
) -> list[Statement]:
    """The progress fields, without each `status` that describes the alloy and not the job.

    Such a `status` is read later, like that column of a result file. A `status` can be about the
    alloy only once the job is done. A word that could also mean the job's failure needs more. There
    must be a done state, since a flag says only that the job has ended. There must also be no
    value, since the failure could be that value's.
    """
    done = [statement for statement in statements if statement.meaning == ProgressMeaning.DONE]
    rows = {id(row) for page in pages for row in page.replicates}
    declared = {fold(word): status for word, status in requests.spec.columns.statuses.items()}

    def is_about_the_alloy(statement: Statement) -> bool:
        """Whether this is a replicate's `status` that describes the alloy, and not the job."""
        if not (done and id(statement.part) in rows and word_key(statement.key) == "status"):
            return False
        status = declared.get(fold(word := str(statement.value)))
        if statement.key == requests.settings.result.state or (
            status is None and not is_status(word)
        ):
            return False
        if statement.meaning == ProgressMeaning.FAILED:
            is_unambiguous = not has_values and any(state.is_state for state in done)
            return is_unambiguous or status == LabStatus.FAILED
        return statement.meaning == ProgressMeaning.UNLISTED and not (
            has_values and status == LabStatus.CANCELLED
        )

    return [statement for statement in statements if not is_about_the_alloy(statement)]


def blocking_answer(
    statements: Sequence[Statement], result: Result, droppable: Sequence[ReplyPage] = ()
) -> Failed | Unrecognised | None:
    """`Failed` or `Unrecognised` for the first field with a failed or unknown state, else None.

    Its cause names each setting that could solve the problem. `droppable` are the pages from which
    `lab.result.discard` could leave out a replicate.
    """
    blocking = (ProgressMeaning.FAILED, ProgressMeaning.UNLISTED)
    statement = next((other for other in statements if other.meaning in blocking), None)
    if statement is None:
        return None
    value = (
        json.dumps(statement.value) if isinstance(statement.value, bool) else repr(statement.value)
    )
    sentences = [shortened(f"its {statement.key:.60} is {value:.60}")]
    is_done = any(other.meaning == ProgressMeaning.DONE for other in statements)
    if statement.meaning == ProgressMeaning.UNLISTED:
        sentences[0] += ", which lab.result lists under none of done, waiting and failed"
        line = setting("result.done", [*result.done, statement.value])
        sentences.append(f"Only if it means that the values are final, set {line}")
    rows = ((page, row) for page in droppable if page.is_list for row in page.replicates)
    if any(statement.part is part for page, row in rows for part in page.parts_of(row)):
        varies = isinstance(statement.value, dict | list) or word_key(statement.key).endswith("at")
        words = [*result.discard.get(statement.key, ()), ANY_OTHER if varies else statement.value]
        key = (
            statement.key
            if re.fullmatch(r"\w+", statement.key, re.ASCII)
            else json.dumps(statement.key)
        )
        line = setting(f"result.discard.{key}", words)
        sentences.append(f"To leave out such replicates, set {line}")
    if is_done and word_key(statement.key) == "status" and statement.key != result.state:
        line = f'statuses = {{ {json.dumps(str(statement.value)):.60} = "failed" }}'
        sentences.append(f"If it means that the alloy could not be made, set columns.{line}")
    may_be_harmless = not statement.is_state or (
        is_done and statement.meaning == ProgressMeaning.UNLISTED
    )
    if statement.key != result.state and may_be_harmless:
        line = setting("result.extra_fields", [*result.extra_fields, statement.key])
        sentences.append(f"If that field never bears on the values, set {line}")
    cause = ". ".join(sentences)
    return Failed(cause) if statement.meaning == ProgressMeaning.FAILED else Unrecognised(cause)
