"""The settings of a lab of kind "http": its two requests, and how to read the replies."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import BeforeValidator, Field, JsonValue

from alloyloop.adapters.labs.madsci_action import BALANCE, WHOLE_ALLOY
from alloyloop.adapters.labs.protocol import Specimen
from alloyloop.adapters.labs.remote import RemoteSettings, as_text, leaves, melt_fields, texts
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.sections import Keyword, Name, SpecSection

JOB = "job"
"""The placeholder for the id that the service gives a submission."""
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

UrlPath = Annotated[str, Field(pattern=r"^/[^\s#]*$")]
ANY_OTHER = "*"
"""The wildcard: any other state in `result.waiting`, and any value in `result.discard`."""


def _words(given: Any) -> Any:
    """A setting as a list of words. One word, number or boolean counts as a list of one."""
    words = given if isinstance(given, list) else [given]
    return [str(word) if isinstance(word, int | float) else word for word in words]


Words = Annotated[tuple[Name, ...], BeforeValidator(_words)]


class RequestTemplate(SpecSection):
    """A request's path and body, with placeholders like `{sample_id}`."""

    path: UrlPath
    """The path under `lab.url`."""
    body: dict[str, JsonValue] | None = None
    """The JSON body."""

    @property
    def placeholders(self) -> set[str]:
        """The names of the placeholders in the path and the body."""
        return {
            name for text in texts([self.path, self.body]) for name in _PLACEHOLDER.findall(text)
        }

    @property
    def sources(self) -> dict[str, str]:
        """{field's path: placeholder's name} for each body field that is just one placeholder."""
        matches = ((path, _PLACEHOLDER.fullmatch(str(leaf))) for path, leaf in leaves(self.body))
        return {path: match[1] for path, match in matches if match}

    def filled(self, values: Mapping[str, Any]) -> tuple[str, Any]:
        """The path and the body, with `values` in place of the placeholders.

        Values in the path are escaped, so none can change which resource is addressed.
        """

        def escaped(match: re.Match[str]) -> str:
            """The value of the matched placeholder, percent-encoded for a path."""
            text = quote(as_text(values[match[1]]), safe="")
            return text if text.strip(".") else text.replace(".", "%2E")

        path = quote(_PLACEHOLDER.sub(escaped, self.path), safe="/%?&=:@!$'()*+,;")
        return path, _filled(self.body, values)


class Submit(RequestTemplate):
    """The request that submits a sample to an HTTP service, and how its reply is read.

    Status 201 or 202 shows that the service has taken the sample, and so does the `job`. Status 200
    shows it if the reply has no unknown state, and is empty or has one of these:

    - a true `success`, `ok` or `accepted`
    - a word like "ok", "queued" or "created"
    - an `id`
    - the submitted record, without a message

    A sign of failure at any level overrules these, and so does a false `accepted`. A 201, or a
    reply with an id or a waiting state, never counts as a refusal.

    An id that the service already has is not submitted. To find out, alloyloop first asks for the
    sample's result. Unless the answer is 404 or 410, it also asks for an id that ends in `-R9999`.
    The two replies must be the same, apart from the id and `result.extra_fields`. There is no such
    check if the result is asked for by `{job}`. The check also cannot see a sample for which the
    service answers as for an unknown id. A test is submitted unless the service has its result.
    """

    path: UrlPath
    """The path under `lab.url`, like `"/samples"`. It may have placeholders and a query.

    It is stored in the history, so put no secret in it.
    """
    body: dict[str, JsonValue] | None = None
    """The JSON body, like `{ name = "{sample_id}", alloy = "{composition}", grams = 20 }`.

    A placeholder in braces names any value that `arguments` can give to a MADSci action. The lab of
    a test also has `{test}`. Text that is exactly one placeholder keeps the value's type, so
    `"{composition}"` becomes a JSON object.

    The request must give the sample's id, the whole alloy and the treatment, or nothing is sent.
    With `[melts]` it must also give `{melt_id}` and `{new_melt}`. The body is stored in the
    history, so put no secret in it.

    By default the body has `sample_id`, `composition` and `unit`. It also has `treatment` if there
    are process variables, and `melt_id` and `new_melt` with `[melts]`. For a test it has
    `sample_id` and `test`, and `melt_id` with `[melts]`.
    """
    method: Annotated[Literal["post", "put"], Keyword] = "post"
    """The HTTP method of the submission."""
    job: Name | None = None
    """The field of the reply that holds the service's own id for the submission.

    `[lab.result]` must then ask by `{job}`. Ask by `{sample_id}` instead where you can, because the
    job's id is lost if the reply is lost.
    """
    idempotent: Annotated[bool, Field(strict=True)] = False
    """Whether the service makes a sample only once, however often it is submitted.

    If this is true, a submission that may not have arrived is repeated. Every submission has an
    `Idempotency-Key` header.
    """
    success: Name | None = None
    """The field of the reply that is true if the service took the sample, and false if not.

    By default alloyloop looks for `success` and `ok`.
    """
    taken: Words = ()
    """Further states and texts that mean that the service took the sample.

    `#` stands for any word with a digit, as in `"Booked as no. #"`. An entry also settles the
    samples that are already in doubt.
    """
    extra_fields: Words = ()
    """Fields of the reply that say nothing about whether the service took the sample."""


class Result(RequestTemplate):
    """The request that asks an HTTP service for a sample's result, and how its reply is read.

    A reply that is not JSON is read as a file, like one that a MADSci action returns. Its columns
    for states, and its headers for pages, follow the same rules as in JSON. Redirects are followed
    up to five times, and only to the scheme, host and port of `lab.url`.

    A value is read only if the unit that the reply states for it converts to the property's unit.
    The stated unit is the nearest `unit`, `units`, `uom` or field like `hardness_unit`, from the
    value's own object out to the whole reply. `units` may be an object, like `{"hardness": "GPa"}`.
    A lone `unit` applies to every value beside it, unless it is a unit of composition.

    A reply that names another sample as its subject is not read. The reply for a remake may name
    the original in `remake_of`, `parent`, `parent_id` or `parent_sample_id`. It may also name it
    beside its own id, in any field that is not an id column.

    Whatever a reply repeats of the order must agree with the order:

    - This covers `composition`, `fractions`, `at_percent`, `wt_percent`, `formula`, `unit`,
      `treatment`, each element and process variable, and the body's own names for them.
    - They count at any level. An element or a `unit` counts only around the values or beside the
      sample's id, because elsewhere it may belong to an analysis.
    - A composition or a treatment may be a list, like `[{"element": "Al", "amount": 30}]`.
    - Each amount must agree as far as its digits go. Only a balance of 5% or more may be left out.
    - If the reply to the submission contradicted the order, the result is read only if it repeats
      the order correctly.
    """

    path: UrlPath
    """The path under `lab.url`, like `"/samples/{sample_id}"`. It may have a query.

    The path or the body must hold `{sample_id}` or `{job}`. Both are stored in the history, so put
    no secret in them.
    """
    body: dict[str, JsonValue] | None = None
    """The JSON body for `method = "post"`. It takes placeholders, as `submit.body` does."""
    method: Annotated[Literal["get", "post"], Keyword] = "get"
    """The HTTP method of the request."""
    values: Name | None = None
    """The field that holds the results: an object, a list of replicates, or a number.

    By default it is the whole reply. Dots reach into objects.
    """
    state: Name | None = None
    """The field that says how far the sample is, like `"ready"` or `"job.step"`.

    By default alloyloop looks for `state` and `status`. It looks in every object on the way to the
    values, and in each item of a list. If any of them says to wait, nothing is read. Case, spaces,
    hyphens and underscores do not matter in a state, or in these two names.

    The flags `complete`, `completed`, `done` and `finished` count too. True means done, and false
    means waiting. A flag may be written as text, like `"false"`, or as 0. Its name may start with
    `is`.

    Once another field says that the job is done, a `status` beside the values can be about the
    alloy, as in a result file:

    - `{"state": "done", "status": "cracked"}` means that the alloy could not be made.
    - `{"state": "done", "status": "failed"}` without a value means the same.
    - With a value, or with only a flag like `"done": true`, `"status": "failed"` means that the job
      failed. `statuses = { failed = "failed" }` under `[columns]` makes it mean the alloy.
    """
    done: Words = ("done", "complete", "completed", "finished", "succeeded")
    """The states that mean that the values are final. They replace the default ones.

    A state is a word, a number, true or false. The states `success` and `ok` may be about the
    request alone, so their reply is read like one without a state. They count as done if they are
    listed here, or if `state` names their field and this key is left out.
    """
    failed: Words = ()
    """Further states that mean that the service's job failed.

    These words count already, unless `done` or `waiting` lists them: failed, fail, failure, error,
    cancelled, canceled, aborted, rejected, retracted and invalid. Each of the following is a
    failure, even beside a done state:

    - such a word in any field, as in `"conclusion": "failure"`
    - a `success` or `ok` that is not true
    - a flag like `cancelled`, or a date like `retracted_at`, that is set
    - an `error`, `errors`, `error_message`, `error_code` or `exception` that is not empty, except
      that a number in `error` is a standard deviation
    """
    waiting: Words = (
        *("pending", "queued", "waiting", "new", "created", "submitted", "received", "accepted"),
        *("scheduled", "started", "running", "processing", "in progress", "paused"),
    )
    """The states that mean "not yet". They replace the default ones.

    `"*"` stands for every state that is neither done nor failed.
    """
    waiting_codes: tuple[int, ...] = ()
    """HTTP statuses that mean "not yet", besides 202 and 204.

    List a status here if it is the service's usual answer for an id that it does not know.
    """
    jobs_are_unique: Annotated[bool, Field(strict=True)] = False
    """Whether the service never uses a job's id twice.

    A service that restarts may reuse an id. So a result that is asked for by `{job}` must name its
    sample, unless this is true.
    """
    next: Name | Literal[False] | None = None
    """The field that holds the address of the next page, or false if the results have no pages.

    A `Link` header with `rel="next"` is followed first. By default alloyloop then looks for `next`
    or `@odata.nextLink` around the values, and in `meta`, `pagination`, `paging`, `links` or
    `_links`. `links` may be a list of `rel` and `href`. A link that this key names is also followed
    beside `"done": false`, and the last page then says whether the job is done. Later pages are
    fetched with GET, up to 100 pages and 50 MB.

    A list of replicates is read whole or not at all. It is not read in these cases:

    - The next page is at another scheme, host or port than `lab.url`. The token is never sent
      there.
    - The next page is a number or a cursor instead of an address, or has been read already.
    - The last page shows that there is more. A field like `count`, `totalElements`, `last_page` or
      `hasNextPage` can show that, as can a header like `X-Total` or `Content-Range`, or status 206.
    - The list may be incomplete, and neither a field nor this key shows that it is whole. It may be
      incomplete if it fills its `limit`, or links to a last page. With ten or more replicates, a
      page number also suggests that, as does any unknown flag, larger whole number or address with
      a query.
    - The object around the list has no done state of its own, and has a field without a known
      meaning.
    """
    extra_fields: Words = ()
    """Fields and headers that say nothing about progress, pages, units or the order.

    A name, or a path like `"meta.elapsed"`, counts at any level. List `composition` here if it
    holds an analysis and not the order.

    Without a done state, values are read only if every other field of the reply is listed here or
    has a known meaning. These have a known meaning:

    - the columns of a result file, such as `notes` and `specimen`
    - sample ids, and whatever repeats the submission
    - ids and times named `id`, `uid`, `uuid`, `job`, `job_id`, `request_id`, `at`, `date`,
      `timestamp`, `created_at`, `updated_at`, `_runtime` or `took`
    - paging fields around the values, and units

    A service without states may give its properties one by one. A list is then read once every
    replicate in it has a value.
    """
    discard: dict[Name, Words] = Field({})
    """For each field, the values that mark a replicate to leave out.

    An example is `{ status = "retracted", valid = false }`. `"*"` stands for any value. If one
    replicate has failed, none is read until this key leaves it out.
    """
    by_hand: Words = ()
    """The results that come through the inbox, and not from this service.

    If a finished reply lacks any other result, its values are recorded, and `status` shows the
    missing one as a problem.
    """


class ServiceSettings(RemoteSettings):
    """A lab of kind `http` is a LIMS, or any other service that takes two requests.

    One request submits a sample, and the other asks for its result.
    """

    submit: Submit
    """The request that submits a sample."""
    result: Result
    """The request that asks for a sample's result."""

    def _check(self) -> None:
        """Refuses a `result` request that uses neither `{sample_id}` nor `{job}`.

        It also refuses `{job}` without `submit.job`, and `submit.job` without `{job}`.
        """
        asked = self.result.placeholders
        if not {"sample_id", JOB} & asked:
            raise Refusal(
                f"result must say which sample it asks for: use {{sample_id}} or {{{JOB}}}."
            )
        if (JOB in asked) != bool(self.submit.job):
            raise Refusal(
                f"{{{JOB}}} in result and submit.job, the field that gives it, go together."
            )

    def missing_values(self, samples: Sequence[Sample]) -> Iterator[str]:
        """Yields the name of each value that the samples need and the spec's `submit` omits."""
        sent = self.submit.placeholders
        if "sample_id" not in sent:
            yield "sample_id"
        if isinstance(samples[0], Specimen):
            return
        yield from (name for name in melt_fields(samples[0]) if name not in sent)
        elements = dict.fromkeys(name for sample in samples for name in sample.composition)
        missing = [name for name in elements if name not in sent]
        only_balance_is_missing = [self.built_in.get(name) for name in missing] == [BALANCE]
        if not (WHOLE_ALLOY & sent or only_balance_is_missing):
            yield from missing
        if "treatment" not in sent:
            yield from dict.fromkeys(
                name
                for sample in samples
                for name, level in sample.treatment.items()
                if name not in sent and self.built_in.get(name) != level
            )


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """A JSON template with `values` in place of its placeholders.

    Text that is exactly one placeholder becomes that value, with its type.
    """
    if isinstance(template, dict):
        return {key: _filled(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [_filled(part, values) for part in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda match: as_text(values[match[1]]), template)
