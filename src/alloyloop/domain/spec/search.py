"""[seeding], [optimizer] and [stopping]: how the space is searched."""

from typing import Annotated

from pydantic import Field

from alloyloop.domain.spec.sections import Count, Keyword, Name, Number, Section


class Seeding(Section):
    strategy: Annotated[str, Keyword] = "auto"
    include: tuple[str, ...] = ()
    features: dict[Name, Annotated[Number, Field(gt=0)]] = Field({})
    entropy_threshold: Annotated[Number, Field(gt=0)] = 1.3862943611198906


class Optimizer(Section):
    policy: Annotated[str, Keyword] = "auto"
    earlier: Name | None = None


class Stopping(Section):
    max_samples: Count | None = None
    goal: dict[Name, Number] = Field({})
    stall_batches: Count | None = None
