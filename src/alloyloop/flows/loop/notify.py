"""Telling chat, mail and webhooks what needs attention. No recipient depends on another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING

from alloyloop.adapters.message_faults import Unconfirmed, Unreachable
from alloyloop.adapters.redaction import webhook_addresses
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import EventKind, Topic
from alloyloop.domain.spec.lab import Notify
from alloyloop.flows.loop.deliveries import Delivered, Deliveries, as_reason
from alloyloop.flows.loop.hold_news import HoldNews
from alloyloop.flows.loop.news import News, news_since
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import digest

if TYPE_CHECKING:
    from alloyloop.adapters.messages import Recipient


@dataclass
class _Delivery:
    """One tick's work for one recipient."""

    recipient: "Recipient"
    place: str
    """How `status` names it, like "address 1 of 2, recipient 3 of 3"."""
    before: Delivered = field(default_factory=lambda: Delivered(0))
    sent: list[News] = field(default_factory=list)
    fault: Refusal | None = None

    def run(self, news: Sequence[News], outage: Unreachable | None) -> None:
        """Sends the recipient the messages that are due, oldest first.

        `outage` is the fault of the same server for an earlier recipient, if it had one.

        After a failure the newest message is tried, so that one which the server will never take
        does not block those after it. If that fails too, the rest waits for the next tick.
        """
        due = [message for message in news if not self.before.has(message["number"])]
        if due and outage:
            self.fault = outage
        while due and not isinstance(self.fault, Unreachable):
            if self.send(due.pop(0)):
                continue
            if not due or isinstance(self.fault, Unreachable) or not self.send(due.pop()):
                return

    def send(self, message: News) -> bool:
        """Sends one message, and returns whether the server confirmed it."""
        try:
            self.recipient.send(message)
        except Refusal as refusal:
            self.fault = refusal
            if isinstance(refusal, Unconfirmed):
                self.sent.append(message)
            return False
        self.sent.append(message)
        return True

    def after(self, news: Sequence[News]) -> Delivered:
        """The messages that the recipient has had, including those sent in this tick."""
        unconfirmed = isinstance(self.fault, Unconfirmed) if self.sent else self.before.unconfirmed
        sent = [message["number"] for message in self.sent]
        return self.before.after(sent, [message["number"] for message in news], unconfirmed)


def notify(workspace: Workspace) -> None:
    """Sends each recipient the messages that it has not had, and records failures as a problem."""
    ledger, faults = workspace.ledger(), []
    if spec_of(ledger).notify != Notify():
        try:
            faults = _tell(workspace, ledger)
        except Refusal as refusal:
            faults = [_problem("", refusal)]
    workspace.set_notice(Topic.WEBHOOK, "\n".join(faults))


def notify_of_hold(workspace: Workspace) -> list[str]:
    """Tells each recipient once that the database may lack events, and returns the faults."""
    if (spec := workspace.view()[0]).notify == Notify():
        return []
    try:
        by_address = _by_address(webhook_addresses(spec, workspace.folder))
    except Refusal as refusal:
        return [_problem("", refusal)]
    hold, problems = HoldNews(workspace), []
    for address in by_address:
        for key in sorted(address.keys() - hold.told):
            delivery = address[key]
            delivery.send(hold.message())
            if delivery.sent:
                hold.note([key])
            if delivery.fault:
                problems.append(_problem(delivery.place, delivery.fault))
    return problems


def _tell(workspace: Workspace, ledger: Ledger) -> list[str]:
    """Sends and records the messages that are due, and returns a problem for each failure."""
    past = _past_deliveries(workspace, ledger)
    news = list(news_since(workspace, ledger, past.complete_up_to))
    if not news and not any(state.unconfirmed for state in past.latest.values()):
        return []
    by_address = _by_address(webhook_addresses(spec_of(ledger), workspace.folder))
    deliveries = {key: delivery for address in by_address for key, delivery in address.items()}
    for key, delivered in past.to(deliveries).items():
        deliveries[key].before = delivered
    # No address waits for another's slow server.
    with ThreadPoolExecutor(len(by_address)) as threads:
        list(threads.map(lambda address: _deliver(address, news), by_address))
    now = {key: delivery.after(news) for key, delivery in deliveries.items()}
    problems = [
        _problem(delivery.place, delivery.fault or Unconfirmed())
        for key, delivery in deliveries.items()
        if delivery.fault or now[key].unconfirmed
    ]
    if now != past.latest or not problems:
        with workspace.journal(write=True) as journal:
            # A command may have recorded more news while these were being sent.
            complete = not problems and journal.head()[0] == ledger.head
            reason = "" if complete else as_reason(now)
            journal.append(EventKind.NOTIFIED, _summary(deliveries, news), [], reason)
    return problems


def _past_deliveries(workspace: Workspace, ledger: Ledger) -> Deliveries:
    """Which messages each recipient has had, since [notify] was last added to the spec."""
    *_, first = takewhile(
        lambda version: parse_spec(version.text).notify != Notify(), ledger.specs[::-1]
    )
    with workspace.journal() as journal:
        return Deliveries(first.event, journal.entries(first.event, [EventKind.NOTIFIED]))


def _by_address(addresses: Sequence[str]) -> list[dict[str, _Delivery]]:
    """For each address, a delivery to each of its recipients, by the recipient's hash."""
    from alloyloop.adapters.messages import recipients

    by_address, seen = [], Counter[str]()
    for number, address in enumerate(addresses, 1):
        listed, deliveries = recipients(address), {}
        for position, recipient in enumerate(listed, 1):
            place = [f"address {number} of {len(addresses)}"] if len(addresses) > 1 else []
            if len(listed) > 1:
                place.append(f"recipient {position} of {len(listed)}")
            # One mailbox may be reached through two servers.
            seen[recipient.identity] += 1
            identity = f"{recipient.identity} {seen[recipient.identity]}"
            key = digest(identity.encode(errors="replace"))[:12]
            deliveries[key] = _Delivery(recipient, ", ".join(place))
        by_address.append(deliveries)
    return by_address


def _deliver(address: Mapping[str, _Delivery], news: Sequence[News]) -> None:
    """Sends the due messages to each recipient of one address, until its server is unreachable."""
    outage = None
    for delivery in address.values():
        delivery.run(news, outage)
        if isinstance(delivery.fault, Unreachable):
            outage = delivery.fault


def _summary(deliveries: Mapping[str, _Delivery], news: Sequence[News]) -> str:
    """The summary of a `notified` event: how many recipients were told, and of what."""
    sent = {message["number"] for delivery in deliveries.values() for message in delivery.sent}
    events = ", ".join(message["event"] for message in news if message["number"] in sent)
    if not events:
        return "no message went out"
    told = sum(1 for delivery in deliveries.values() if delivery.sent)
    whom = "the webhook was" if told == len(deliveries) else f"{told} of {len(deliveries)} were"
    return f"{whom} told: {events}"


def _problem(place: str, fault: Refusal) -> str:
    """The sentence for `status` on a recipient that was not told. `place` says which recipient."""
    verb = "may not have been told" if isinstance(fault, Unconfirmed) else "was not told"
    return f"The webhook {verb} ({place}): {fault}" if place else f"The webhook {verb}: {fault}"
