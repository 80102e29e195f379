"""A summary of each earlier table, for `status`, which has no time to build the models."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from platformdirs import user_cache_path

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.tables.prior_tables import read_earlier
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.adapters.versions import CODE
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.earlier import EarlierTable
from alloyloop.domain.record.facts import SpecVersion
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.status_fields import EarlierSummary

_SLOW_SECONDS = 0.05
"""The time above which an answer, such as a large table's, is kept in the user's cache."""


def earlier_summaries(
    spec: Spec, version: SpecVersion, content: Callable[[str], bytes]
) -> list[EarlierSummary]:
    """How many alloys each earlier table gives for each property, or why it cannot be read.

    `content` returns the bytes of the stored file with a given role. It is not called if the answer
    is cached.
    """
    if not spec.optimizer.earlier:
        return []
    key = hashlib.sha256(json.dumps([CODE, version.text, version.files]).encode()).hexdigest()
    path = user_cache_path("alloyloop") / "earlier" / f"{key[:32]}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    started = time.monotonic()
    summaries: list[EarlierSummary] = []
    for role, source in spec.optimizer.earlier_by_role.items():
        try:
            summaries += map(
                _summary, read_earlier(content(role), source, spec, Schemas(version.schemas))
            )
        except Refusal as refusal:
            fault = str(refusal)
            summaries.append(
                {
                    "table": source.path,
                    "alloys": {},
                    "columns": {},
                    "passed_over": 0,
                    "fault": fault,
                }
            )
    if time.monotonic() - started > _SLOW_SECONDS and all(
        summary["alloys"] for summary in summaries
    ):
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(summaries).encode())
    return summaries


def _summary(table: EarlierTable) -> EarlierSummary:
    return {
        "table": table.name,
        "alloys": {name: int(np.isfinite(x).sum()) for name, x in table.values.items()},
        "columns": table.columns,
        "passed_over": table.skipped_rows,
        "fault": table.first_fault or None,
    }
