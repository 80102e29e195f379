"""The lists that go out beside a batch of coupons: what to melt, to cut and to treat."""

from collections import defaultdict
from collections.abc import Sequence

from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import CouponOrder, is_to_be_weighed
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.furnace_list import furnace_list
from alloyloop.domain.views.sheet import MELT_ID, TableRow, weigh_out_table

WEIGH_OUT, CUTTING_LIST, FURNACE_LIST = LISTS = ("weigh-out", "cutting-list", "furnace-list")
CUT_FROM, LEFT, HEAT = "cut_from", "left_after_cutting", "heat"

Listing = tuple[list[str], list[TableRow]]
"""The header and the rows of a table."""


def melt_lists(spec: Spec, samples: Sequence[Sample]) -> dict[str, Listing]:
    """By name, the weigh-out, the cutting list and the furnace list of a batch of coupons.

    A list without rows is left out. The result is empty unless the samples are coupons.
    """
    coupons = [sample for sample in samples if isinstance(sample, CouponOrder)]
    lists = {
        WEIGH_OUT: _weigh_out(spec, [coupon for coupon in coupons if is_to_be_weighed(coupon)]),
        CUTTING_LIST: _cutting_list(spec, coupons),
        FURNACE_LIST: furnace_list(spec, coupons),
    }
    return {name: (header, rows) for name, (header, rows) in lists.items() if rows}


def melt_blanks(spec: Spec) -> list[str]:
    """The headers of a weigh-out's blank columns: measured amounts, `status` and `notes`."""
    unit = spec.space.shown_unit
    return [*(f"measured_{name}_{unit}" for name in spec.space.elements), "status", "notes"]


def _weigh_out(spec: Spec, new: Sequence[CouponOrder]) -> Listing:
    """The table of the grams for each new melt, with blanks for its analysis."""
    if not (new and spec.weighs_out):
        return [], []
    (_, alloy, *grams), rows = weigh_out_table(spec, new, MELT_ID)
    for coupon, row in zip(new, rows, strict=False):
        row |= {name: coupon.treatment.get(name) for name in spec.melt_variables}
    header = [MELT_ID, alloy, *spec.melt_variables, *grams, *melt_blanks(spec)]
    return header, [{title: row.get(title) for title in header} for row in rows]


def _cutting_list(spec: Spec, coupons: Sequence[CouponOrder]) -> Listing:
    """The table of the coupons to cut, melt by melt.

    Melts in stock come first, since they can be cut today.
    """
    by_melt = defaultdict(list)
    for coupon in coupons:
        by_melt[coupon.melt].append(coupon)
    alloy, rows = f"alloy ({spec.space.shown_unit})", []
    heats = [HEAT] if any(coupon.heat for coupon in coupons) else []
    for cut in sorted(by_melt.values(), key=lambda cut: (not cut[0].in_stock, cut[0].melt)):
        origin = "new melt" if any(coupon.new_melt for coupon in cut) else "melt ordered earlier"
        for position, coupon in enumerate(cut, 1):
            row: TableRow = {
                MELT_ID: coupon.melt,
                **dict.fromkeys(heats, coupon.heat),
                alloy: spec.space.formula(coupon.composition),
                CUT_FROM: "stock" if coupon.in_stock else origin,
                "coupon": f"{position} of {len(cut)}",
                "sample_id": coupon.id,
                LEFT: coupon.left,
            }
            rows.append(row)
    return [MELT_ID, *heats, alloy, CUT_FROM, "coupon", "sample_id", LEFT], rows
