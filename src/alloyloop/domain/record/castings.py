"""What the coupons of one melt have in common.

Each value stays on the coupon that it was given for. These rules say which of them hold for all.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from alloyloop.domain.alloys.composition import Composition, Treatment, from_weights, normalised
from alloyloop.domain.record.facts import OF_MELT, Measurement
from alloyloop.domain.spec.lab import LabStatus

if TYPE_CHECKING:
    from alloyloop.domain.record.ledger import Record


def analysed(text: str, unit: str) -> Composition:
    """The composition in at%, converted from a stored JSON text of amounts in `unit`."""
    return (from_weights if unit == "wt%" else normalised)(json.loads(text))


def mean_composition(analyses: Iterable[Measurement]) -> Composition | None:
    """The mean of these recorded analyses, in at%. None if there are none."""
    total: dict[str, float] = defaultdict(float)
    for analysis in analyses:
        for name, amount in analysed(analysis.text, analysis.unit).items():
            total[name] += amount
    return normalised(total) if total else None


class Casting:
    """What the coupons of one melt share: its analyses, its settings and whether it failed.

    The records of the coupons all refer to the same object. The points of a library have none.
    """

    def __init__(self) -> None:
        self.coupons: list[Record] = []

    def refresh(self) -> None:
        """Clears the cached properties. Call it when a coupon gains or loses a value."""
        self.__dict__ = {"coupons": self.coupons}

    @cached_property
    def analyses(self) -> list[Measurement]:
        """The measured compositions of all the melt's coupons. Equal ones count once."""
        every = (m for record in self.coupons for m in record.statements("composition"))
        return list({(m.text, m.unit): m for m in every}.values())

    @cached_property
    def composition(self) -> Composition | None:
        """The melt's measured composition in at%: the mean of its analyses. None if it has none."""
        return mean_composition(self.analyses)

    @cached_property
    def settings(self) -> Treatment:
        """The `of_melt` settings that result files gave after the first coupon was recorded."""
        stated = (m for record in self.coupons for m in record.statements("treatment"))
        return {k: v for m in stated if m.unit == OF_MELT for k, v in json.loads(m.text).items()}

    @cached_property
    def gave_results(self) -> bool:
        """Whether any coupon was tested or is done, which shows that the melt was cast."""
        return any(
            value.property == "phase" or value.number is not None or _says(value, LabStatus.DONE)
            for record in self.coupons
            for same in record.values.values()
            for value in same
        )

    @cached_property
    def failure(self) -> Measurement | None:
        """The `failed` status that shows that the melt could not be cast, or None.

        A `failed` under the melt's id always counts. One on a coupon counts only while no coupon
        has a result: otherwise the ingot was good, and that coupon cracked later. Of several, it is
        the oldest coupon's.
        """
        for record in self.coupons:
            for value in record.statements("status"):
                is_of_melt = value.specimen == record.melt
                if _says(value, LabStatus.FAILED) and (is_of_melt or not self.gave_results):
                    return value
        return None


def _says(value: Measurement, status: LabStatus) -> bool:
    """Whether the measurement is a `status` entry whose text is this status."""
    return value.property == "status" and value.text == status
