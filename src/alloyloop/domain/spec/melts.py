"""[melts]: a batch's samples are coupons, cut from new and earlier melts."""

from typing import Annotated

from pydantic import Field

from alloyloop.domain.spec.sections import Count, Section


class MeltsSpec(Section):
    per_batch: Count = 2
    """The most new melts in a batch."""
    coupons: Annotated[Count, Field(le=10_000)] = 16
    """The most samples from one melt."""
