"""What an HTTP service's reply says of a sample: its state, its results, and whose they are."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from alloyloop.adapters.labs.protocol import Outcome
from alloyloop.adapters.labs.remote import SAMPLE_ID, field, specimens, texts
from alloyloop.adapters.labs.service_settings import Result, ServiceSettings
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.text import fold

_STATE_KEYS = ("state", "status")


def sample_ids(words: Iterable[str]) -> set[str]:
    """Those that a campaign could have issued, which a work order like WO-2027-0042 is not."""
    return {word for word in words if SAMPLE_ID.fullmatch(word) and id_parts(word)}


def read_reply(
    reply: Any, spec: Spec, settings: ServiceSettings, sample: Sample, source: str
) -> Outcome:
    """A reply in JSON."""
    result, keys = (
        settings.result,
        [settings.result.state] if settings.result.state else _STATE_KEYS,
    )
    values = field(reply, result.values) if result.values else reply
    # An envelope's "success" is about the request, so every level must agree that it is done.
    states = [
        (part, key, str(state))
        for part in _levels(reply, values, settings)
        for key in keys
        if (state := field(part, key)) not in (None, "") and not isinstance(state, dict | list)
    ]
    if any(_is_waiting(state, result) for _, _, state in states):
        return Outcome(sample.id, under_way=True)
    if result.state and not states:
        return Outcome(sample.id, lost=f'the service\'s reply has no "{result.state}"')
    parts = values if isinstance(values, list) else [values]
    for position, (part, key, state) in enumerate(states):
        # Beside the values, a second `status` is the alloy's. A number is an HTTP status.
        first = result.state or (part is reply and not position)
        beside = key == "status" and any(part is one for one in parts)
        if not first and (beside or state.isdecimal()):
            continue
        if not _among(state, result.done):
            unlisted = ", which lab.result lists under none of done, waiting and failed"
            cause = f"its {key} is {state!r:.60}{unlisted * (not _among(state, result.failed))}"
            return Outcome(sample.id, lost=cause)
    if others := sample_ids(texts(values)) - {sample.id}:
        return Outcome(sample.id, lost=f"the service's reply is about {min(others)}")
    try:
        rows = specimens(values, spec, sample, settings.results)
    except Refusal as refusal:
        return Outcome(sample.id, lost=f"its result {refusal}")
    done = [(key, state) for _, key, state in states if _among(state, result.done)]
    if not rows:
        cause = f'it is {done[0][1]}, and has nothing under "{result.values}"' if done else ""
        return Outcome(sample.id, lost=cause, under_way=not done)
    # Inside the values, a lab's own word for `status` is about the alloy, and stays.
    spent = [(k, word) for k, word in done if values is reply or word != LabStatus.DONE]
    rows = [{k: cell for k, cell in row.items() if (k, cell) not in spent} for row in rows]
    return Outcome(sample.id, rows, source, provisional=not done)


def _levels(reply: Any, values: Any, settings: ServiceSettings) -> Iterator[dict[str, Any]]:
    """The objects on the way from the reply to each value."""

    def along(start: Any, path: str) -> list[Any]:
        steps = path.split(".")
        return [start, *(field(start, ".".join(steps[:end])) for end in range(1, len(steps)))]

    found = along(reply, settings.result.values or "")
    for row in values if isinstance(values, list) else [values]:
        found += [row, *(part for path in settings.results.values() for part in along(row, path))]
    return (part for part in found if isinstance(part, dict))


def _is_waiting(state: str, result: Result) -> bool:
    return _among(state, result.waiting) and not _among(state, (*result.done, *result.failed))


def _among(state: str, words: Sequence[str]) -> bool:
    return fold(state.replace("-", "")) in (fold(one.replace("-", "")) for one in words)
