"""The laws and models that properties start from, for `status`, which builds no models."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from platformdirs import user_cache_path

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.tables.campaign_tables import read_pool
from alloyloop.adapters.versions import CODE
from alloyloop.domain.models.shipped_knowledge import (
    applied_knowledge,
    in_recorded_units,
    may_apply,
)
from alloyloop.domain.record.facts import SpecVersion
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.status_fields import LiteratureStart

_SLOW_SECONDS = 0.05
"""The time above which an answer, such as a large space's, is kept in the user's cache."""


def literature_starts(
    spec: Spec, version: SpecVersion, pool: Callable[[], bytes], units: Mapping[str, str]
) -> list[LiteratureStart]:
    """A summary of the built-in law or model that is the prior of each property that has one.

    `pool` returns the bytes of the spec's pool, and is not called if the answer is cached. `units`
    are those of the recorded results, by property.
    """
    if not any(map(may_apply, spec.measured.values())):
        return []
    key = hashlib.sha256(
        json.dumps([CODE, version.text, version.files, units]).encode()
    ).hexdigest()
    path = user_cache_path("alloyloop") / "literature" / f"{key[:32]}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    started = time.monotonic()
    space = read_pool(pool(), spec.space.pool, spec) if spec.space.pool else GridSpace(spec)
    starts: list[LiteratureStart] = [
        {
            "property": name,
            "model": applied.model,
            "name": applied.predictor.name,
            "title": applied.title,
            "unit": applied.measure.unit,
            "log_error": applied.relative_error,
            "within_range": applied.share,
            "settings": applied.meanings,
            "unread": applied.unread,
            "ranks_only": not applied.measure.convert,
        }
        for name, applied in in_recorded_units(spec, applied_knowledge(spec, space), units).items()
    ]
    if time.monotonic() - started > _SLOW_SECONDS:
        with suppress(OSError):
            write_atomically(path, json.dumps(starts).encode())
    return starts
