"""The two requests of a lab of kind "http", as the spec describes them."""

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
from alloyloop.domain.spec.sections import Keyword, Name, Section

JOB = "job"
"""The placeholder for the id that the service gives a submission."""
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

Path = Annotated[str, Field(pattern=r"^/[^\s#]*$")]
ANY_OTHER = "*"
"""In `result.waiting`, every state that is not done or failed. In `result.discard`, any value."""


def _words(given: Any) -> Any:
    """One word stands for a list of it. A state may also be a number, true or false."""
    words = given if isinstance(given, list) else [given]
    return [str(word) if isinstance(word, int | float) else word for word in words]


Words = Annotated[tuple[Name, ...], BeforeValidator(_words)]


class Request(Section):
    path: Path
    body: dict[str, JsonValue] | None = None

    @property
    def placeholders(self) -> set[str]:
        return {
            name for text in texts([self.path, self.body]) for name in _PLACEHOLDER.findall(text)
        }

    @property
    def sources(self) -> dict[str, str]:
        """By its dotted path, each field of the body that is one placeholder, and its name."""
        found = ((path, _PLACEHOLDER.fullmatch(str(leaf))) for path, leaf in leaves(self.body))
        return {path: match[1] for path, match in found if match}

    def filled(self, values: Mapping[str, Any]) -> tuple[str, Any]:
        """The path and the body. A value cannot leave its place in the path."""

        def escaped(match: re.Match[str]) -> str:
            text = quote(as_text(values[match[1]]), safe="")
            return text if text.strip(".") else text.replace(".", "%2E")

        path = quote(_PLACEHOLDER.sub(escaped, self.path), safe="/%?&=:@!$'()*+,;")
        return path, _filled(self.body, values)


class Submit(Request):
    method: Annotated[Literal["post", "put"], Keyword] = "post"
    job: Name | None = None
    """The field of the reply that holds the service's own id."""
    idempotent: Annotated[bool, Field(strict=True)] = False
    """Whether the service makes a sample once, however often it is submitted."""
    success: Name | None = None
    """The field of the reply that is true if the service took the sample, and else false."""
    taken: Words = ()
    """Further states and texts with which it says so. # stands for any word with a digit."""
    extra_fields: Words = ()
    """Fields of the reply that say nothing about whether the service took the sample."""


class Result(Request):
    method: Annotated[Literal["get", "post"], Keyword] = "get"
    values: Name | None = None
    state: Name | None = None
    done: Words = ("done", "complete", "completed", "finished", "succeeded")
    failed: Words = ()
    """States besides the usual words for a failure, which count unless another list has them."""
    waiting: Words = (
        *("pending", "queued", "waiting", "new", "created", "submitted", "received", "accepted"),
        *("scheduled", "started", "running", "processing", "in progress", "paused"),
    )
    waiting_codes: tuple[int, ...] = ()
    """HTTP statuses that mean "not yet", besides 202 and 204."""
    jobs_are_unique: Annotated[bool, Field(strict=True)] = False
    """Whether a result that is asked for by job may leave out the sample's id."""
    next: Name | Literal[False] | None = None
    """The field with the address of the next page; false if the results have no pages."""
    extra_fields: Words = ()
    """Fields that say nothing about progress, units, the order or pages, by name or dotted path."""
    discard: dict[Name, Words] = Field({})
    """By field, the values that mark a replicate which is left out."""
    by_hand: Words = ()
    """Results that come through the inbox, so that a finished sample may lack them."""


class ServiceSettings(RemoteSettings):
    submit: Submit
    result: Result

    def _check(self) -> None:
        asked = self.result.placeholders
        if not {"sample_id", JOB} & asked:
            raise Refusal(
                f"result must say which sample it asks for: use {{sample_id}} or {{{JOB}}}."
            )
        if (JOB in asked) != bool(self.submit.job):
            raise Refusal(
                f"{{{JOB}}} in result and submit.job, the field that gives it, go together."
            )

    def untold(self, samples: Sequence[Sample]) -> Iterator[str]:
        """What the record would state of a sample, and a body of the user's own does not."""
        told = self.submit.placeholders
        if "sample_id" not in told:
            yield "sample_id"
        if isinstance(samples[0], Specimen):
            return
        yield from (name for name in melt_fields(samples[0]) if name not in told)
        elements = dict.fromkeys(name for one in samples for name in one.composition)
        missing = [name for name in elements if name not in told]
        if not WHOLE_ALLOY & told and [self.built_in.get(n) for n in missing] != [BALANCE]:
            yield from missing
        settings = [pair for one in samples for pair in one.treatment.items()]
        unknown = (n for n, level in settings if n not in told and self.built_in.get(n) != level)
        yield from dict.fromkeys(() if "treatment" in told else unknown)


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """A text that is one placeholder becomes that value, with its type."""
    if isinstance(template, dict):
        return {key: _filled(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [_filled(part, values) for part in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda match: as_text(values[match[1]]), template)
