"""[melts]: a batch's samples are coupons, cut from new and earlier melts."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.sections import Count, SpecSection


class MeltsSpec(SpecSection):
    """With this table, a batch's samples are coupons, cut from new and earlier melts.

    `batch_size` and `stopping.max_samples` then count coupons. At least one process variable must
    differ from coupon to coupon. [An ageing campaign](../tutorials/ageing.md) is an example.

    ```toml
    [melts]
    per_batch = 2
    coupons = 16
    ```
    """

    per_batch: Count = 2
    """The most new melts in a batch."""
    coupons: Annotated[Count, Field(le=10_000)] = 16
    """The most samples from one melt."""


def check_melts(melts: MeltsSpec | None, variables: Sequence[Variable]) -> None:
    """Refuses a use of `of_melt` that contradicts [melts].

    `of_melt` needs [melts], and [melts] needs a variable without `of_melt`. The `only_if` of an
    `of_melt` variable may name only other such variables.
    """
    shared = [variable for variable in variables if variable.of_melt]
    if shared and not melts:
        raise Refusal(
            "of_melt needs a [melts] section. Without one, each sample is a melt of its own.",
            place=Place(f'[[process]] "{shared[0].name}"'),
        )
    if melts and len(shared) == len(variables):
        raise Refusal(
            "nothing differs between the coupons of a melt. Add a [[process]] variable without "
            "of_melt, such as an ageing time.",
            place=Place("[melts]"),
        )
    for variable in shared:
        if others := variable.only_if.keys() - {parent.name for parent in shared}:
            raise Refusal(
                f"it is set once for a melt, so only_if cannot name {min(others)}, which differs "
                "from coupon to coupon.",
                place=Place(f'[[process]] "{variable.name}"'),
            )
