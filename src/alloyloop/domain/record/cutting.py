"""What people may decide about melts: which to cut a sample from, and which are used up."""

from collections.abc import Sequence

from alloyloop.advice import ANY_FOLDER, Command, Remedy
from alloyloop.domain.alloys.composition import Candidate, Treatment, alloy_key, setting
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.melts import Melt, melt_of, melts
from alloyloop.domain.record.states import UNSENT, SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted


def require_melts(spec: Spec) -> None:
    """Refuses if the spec has no [melts] section."""
    if not spec.melts:
        raise Refusal(
            "Each sample of this campaign is a melt of its own. To cut several coupons from one "
            "melt, add a [melts] section to campaign.toml."
        )


def find_melt(spec: Spec, ledger: Ledger, name: str) -> Melt | None:
    """The melt that has this name, or of which the sample of this name is a coupon."""
    record = ledger.named(name)
    melt = record.melt if record else ledger.melt_named(name)
    return melt_of(spec, ledger, melt) if melt else None


def require_melt(spec: Spec, ledger: Ledger, name: str) -> Melt:
    """The melt that has this name, or that the sample of this name is cut from. Refuses if none."""
    if melt := find_melt(spec, ledger, name):
        return melt
    hint = nearest(name, list(ledger.melts)[-200:])
    raise Refusal(f'There is no melt or sample "{name}" in this campaign.{hint}')


def coupons_for_melts(ledger: Ledger, names: Sequence[str], among: Sequence[Record]) -> list[str]:
    """The names, with each melt's name replaced by the ids of its coupons in `among`.

    It refuses a melt that has no coupon in `among`.
    """
    samples = []
    for name in names:
        if ledger.named(name) or not (melt := ledger.melt_named(name)):
            samples.append(name)
        elif coupons := [record.id for record in among if record.melt == melt]:
            samples += coupons
        else:
            raise Refusal(
                f"No coupon of {melt} is waiting for that.",
                Remedy("To have no more cut from it", Command("melts", ANY_FOLDER, used_up=melt)),
            )
    return samples


def why_not_to_cut(spec: Spec, ledger: Ledger, melt: Melt, given_back: int = 0) -> Refusal | None:
    """The refusal of another coupon of this melt, or None if a person may order one.

    `given_back` is the number of ordered coupons that will not be cut after all. An imported melt
    need not be marked as in stock, since asking for a coupon shows that the lab has it.
    """
    mark_in_stock = Command("melts", ANY_FOLDER, in_stock=melt.id)
    if any(record.sample.place for record in melt.coupons):
        return Refusal(f"{melt.id} is a library, whose points differ in composition.")
    if melt.failed:
        return Refusal(f"The casting of {melt.id} failed.", recasting(melt.id))
    if melt.id in ledger.used_up:
        return Refusal(f"{melt.id} is used up.", Remedy("If it is not", mark_in_stock))
    if all(r.status(spec) == SampleStatus.CANCELLED for r in melt.coupons) and not melt.in_stock:
        return Refusal(
            f"{melt.id} was called off, and may never have been cast.",
            Remedy("If the lab has it", mark_in_stock),
        )
    if spec.melts and len(melt.cut) - given_back >= spec.melts.coupons:
        return Refusal(
            f"{melt.id} has given its {counted(spec.melts.coupons, 'coupon')}. If a melt gives "
            "more, raise coupons under [melts]."
        )
    return None


def recasting(melt: str) -> Remedy:
    """The remedy for a failed casting: the command that has this melt cast again."""
    return Remedy("To have it cast again", Command("remake", ANY_FOLDER, melt, reason=...))


def check_settings(melt: Melt, treatment: Treatment) -> None:
    """Refuses a treatment that differs from the melt's `of_melt` settings."""
    for name, known in melt.settings.items():
        if treatment.get(name, known) != known:
            raise Refusal(
                f"{melt.id} has {name} = {setting(known)}, which all its coupons share (of_melt). "
                "For another melt, give `add` the formula."
            )


def melts_of_alloy(spec: Spec, ledger: Ledger, alloy: Candidate) -> list[Melt]:
    """The melts with coupons left that have this composition and these `of_melt` settings."""
    key = alloy_key(alloy.composition)
    settings = {k: v for k, v in alloy.treatment.items() if k in spec.melt_variables}
    same = (melt for melt in melts(spec, ledger).values() if alloy_key(melt.composition) == key)
    return [melt for melt in same if melt.left and melt.settings == settings]


def melt_to_join(spec: Spec, ledger: Ledger, alloy: Candidate, other_than: str = "") -> str:
    """The id of a planned melt of this alloy that a new coupon can share. Empty if there is none.

    The melt must not have gone out yet, so that one weigh-out serves both coupons.
    """
    for melt in melts_of_alloy(spec, ledger, alloy):
        is_planned = all(
            r.stage in UNSENT and r.stage != Stage.PREPARED and not r.values for r in melt.cut
        )
        is_ordered = all(record.sample.batch for record in melt.coupons)
        has_it = any(record.treatment == alloy.treatment for record in melt.cut)
        if melt.cut and is_planned and is_ordered and not has_it and melt.id != other_than:
            return melt.id
    return ""
