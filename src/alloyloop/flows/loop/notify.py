"""Telling chat, mail and webhooks what needs attention. Each hears each message at least once."""

from itertools import takewhile

from alloyloop.adapters.redaction import webhook_addresses
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind, Topic
from alloyloop.domain.spec.lab import Notify
from alloyloop.flows.loop.news import News, news_since
from alloyloop.flows.workspace import Workspace, spec_of


def notify(workspace: Workspace) -> None:
    ledger, faults = workspace.ledger(), []
    if spec_of(ledger).notify != Notify():
        try:
            faults = _tell(workspace, ledger)
        except Refusal as refusal:
            faults = [f"The webhook was not told: {refusal}"]
    workspace.set_notice(Topic.WEBHOOK, "\n".join(faults))


def _tell(workspace: Workspace, ledger: Ledger) -> list[str]:
    """While one address fails, the others are noted by their places, and hear nothing twice."""
    heard = _last_heard(workspace, ledger)
    if not (news := list(news_since(workspace, ledger, heard[""]))):
        return []
    from alloyloop.adapters.messages import send

    addresses, faults = webhook_addresses(spec_of(ledger), workspace.folder), []
    told: dict[str, list[News]] = {}
    for number, address in enumerate(addresses, 1):
        place = f"address {number} of {len(addresses)}"
        untold = [one for one in news if one["number"] > heard.get(place, 0)]
        try:
            for message in untold:
                send(address, message)
            told[place] = untold
        except Refusal as refusal:
            faults.append(
                f"The webhook was not told{f' ({place})' * (len(addresses) > 1)}: {refusal}"
            )
    with workspace.journal(write=True) as journal:
        for place, messages in (told if faults else {"": news}).items():
            if events := ", ".join(one["event"] for one in messages):
                journal.append(EventKind.NOTIFIED, f"the webhook was told: {events}", [], place)
    return faults


def _last_heard(workspace: Workspace, ledger: Ledger) -> dict[str, int]:
    """By place, the last event that an address knows of; under "", that all of them do."""
    *_, first = takewhile(lambda one: parse_spec(one.text).notify != Notify(), ledger.specs[::-1])
    with workspace.journal() as journal:
        entries = journal.entries(after=first.event, kinds=[EventKind.NOTIFIED])
        return {"": first.event} | {entry.reason: entry.number for entry in entries}
