"""Sending a message: to chat and mail through apprise, and to any other address as JSON."""

import html
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from alloyloop.adapters.http import ATTEMPTS, PAUSE_SECONDS, Endpoint, HttpFault
from alloyloop.adapters.message_faults import (
    GATEWAY_TIMEOUTS,
    Unconfirmed,
    Unreachable,
    fault_in_log,
)
from alloyloop.domain.errors import Refusal

Message = Mapping[str, Any]
"""One notification, with the keys of the JSON webhook, such as `campaign` and `summary`."""

TIMEOUT_SECONDS = 10
_CHAT_HOSTS = re.compile(
    r"https://(hooks\.slack(-gov)?\.com|chat\.googleapis\.com|([\w-]+\.)?discord(app)?\.com"
    r"|[\w.-]+\.(logic\.azure|powerplatform|appsplatform)\.[\w.]+)[:/]",
    re.IGNORECASE,
)
"""Matches the webhook addresses of Slack, Google Chat, Discord and Teams.

apprise recognises more services, some by their path alone, and would mistake a plain webhook for
one of those.
"""
_LOOK_ALIKES = str.maketrans("@<>[]`*~|", "＠‹›［］'∗∼¦")


@dataclass(frozen=True)
class Recipient:
    """A webhook, a mailbox or a channel, whose deliveries are tracked separately."""

    identity: str = field(repr=False)
    """A secret text that identifies the recipient, even if others in its address are edited."""
    send: Callable[[Message], None] = field(repr=False)
    """Sends one message. On failure it raises a `Refusal` that never quotes the address."""


def as_text(words: str) -> str:
    """The text on one line, with look-alikes for signs that chat or mail would interpret.

    No chat service then finds a mention, a link or markup in it, and no mail a second header.
    """
    return re.sub(r"(?<=:)(?=//)", "\u200b", " ".join(words.split())).translate(_LOOK_ALIKES)


def recipients(address: str) -> list[Recipient]:
    """Each mailbox, channel or webhook in a notification address, with its sending function.

    They are in the order in which the address lists them.
    """
    is_web = address.lower().startswith(("http://", "https://"))
    if (not is_web or _CHAT_HOSTS.match(address)) and (services := _services(address)):
        return [
            Recipient(identity, partial(_send_by_apprise, service, address))
            for identity, service in services.items()
        ]
    return [Recipient(address, partial(_post, address) if is_web else _refuse_unknown_scheme)]


def _text(message: Message) -> str:
    """The line that people read: the campaign's name and the summary, made safe for chat."""
    return as_text(f"{message['campaign']}: {message['summary']}")


def _refuse_unknown_scheme(message: Message) -> None:
    """Raises `Unreachable`, as the `send` of an address that apprise does not know."""
    raise Unreachable("its address is not one that apprise knows, like mailtos:// or mmosts://.")


def _post(address: str, message: Message) -> None:
    """Posts the message as JSON. It is posted again only if the server certainly lacks it."""
    body = {**message, "text": html.escape(_text(message), quote=False)}
    for attempt in range(1, ATTEMPTS + 1):
        try:
            Endpoint(address, TIMEOUT_SECONDS).call("POST", body=body, attempts=1)
        except HttpFault as fault:
            if fault.sent and fault.status in (None, *GATEWAY_TIMEOUTS):
                raise Unconfirmed from None
            if fault.status is None and attempt == ATTEMPTS:
                raise Unreachable(fault.cause) from None
            if fault.status and (not fault.is_transient or attempt == ATTEMPTS):
                # The server's own text may quote the address, or change each time.
                raise Refusal(f"the server answered {fault.status}.") from None
            time.sleep(PAUSE_SECONDS * attempt)
        else:
            return


def _services(address: str) -> dict[str, Any]:
    """An apprise service for each recipient in `address`, by a text that identifies the recipient.

    The result is empty if apprise refuses the address.
    """
    from apprise import Apprise, AppriseAsset
    from apprise.plugins import url_to_dict
    from apprise.plugins.email import NotifyEmail
    from apprise.utils.parse import is_email, parse_emails

    if not (settings := url_to_dict(address)):
        return {}
    # Without these, each message would have its reader fetch a logo from the internet.
    asset = AppriseAsset(app_id="alloyloop", app_url="", image_url_mask="", image_url_logo="")

    def service(**changes: object) -> Any:
        """An apprise service for the address with `changes` applied, or None if it is refused."""
        if built := Apprise.instantiate(settings | changes, asset=asset):
            if "cto" not in settings:
                built.socket_connect_timeout = max(built.socket_connect_timeout, TIMEOUT_SECONDS)
            if "rto" not in settings:
                built.socket_read_timeout = max(built.socket_read_timeout, TIMEOUT_SECONDS)
        return built

    if (combined := service()) is None:
        return {}
    if isinstance(combined, NotifyEmail):
        # apprise reports a letter as failed if any of its recipients is rejected, so each gets one.
        listed = parse_emails(settings.get("targets")) or [combined.from_addr[1]]
        listed += parse_emails(settings.get("cc")) + parse_emails(settings.get("bcc"))
        services = {}
        for written in listed:
            mailbox = parsed["full_email"] if (parsed := is_email(written)) else written
            services[mailbox.lower()] = service(targets=[written], cc=None, bcc=None)
        return services
    targets = settings.get("targets")
    if isinstance(targets, list) and len(targets) == len(combined) and combined.url_id():
        services = {
            f"{combined.url_id()} {target}": service(targets=[target]) for target in targets
        }
        if None not in services.values():
            return services
    return {address: combined}


def _send_by_apprise(service: Any, address: str, message: Message) -> None:
    """Sends a message through one apprise service. Raises a `Refusal` unless it is confirmed."""
    from apprise import Apprise

    text = _text(message)
    # Chat would show a title beside the text, and mail needs one as its subject.
    title = text if address.lower().startswith("mailto") else ""
    with (
        _APPRISE_LOG.in_detail(),
        Apprise(service).notify(text, title, body_format="text", log_level=logging.DEBUG) as result,
    ):
        if result.timeout_count:
            raise Unconfirmed
        if not result:
            log = [entry.message for entry in result.logs()]
            raise fault_in_log(str(service.service_name), log, address)


class _AppriseLog:
    """Switches apprise's logger to debug level while messages are sent.

    apprise logs a fault's cause only at that level, at which it logs secrets too.
    """

    def __init__(self) -> None:
        self._logger, self._lock = logging.getLogger("apprise"), threading.Lock()
        self._senders, self._usual = 0, (logging.NOTSET, True)

    @contextmanager
    def in_detail(self) -> Iterator[None]:
        """Sets apprise's logger to debug level in a `with` block, hidden from the program's log.

        The usual settings return when the last thread leaves its block.
        """
        with self._lock:
            if not self._senders:
                self._usual = self._logger.level, self._logger.propagate
                self._set(logging.DEBUG, propagate=False)
            self._senders += 1
        try:
            yield
        finally:
            with self._lock:
                self._senders -= 1
                if not self._senders:
                    self._set(*self._usual)

    def _set(self, level: int, propagate: bool) -> None:
        """Sets the logger's level, and whether its entries reach the program's log."""
        self._logger.setLevel(level)
        self._logger.propagate = propagate


_APPRISE_LOG = _AppriseLog()
