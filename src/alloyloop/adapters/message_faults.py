"""Why a message was not delivered, in words that are fit for the record.

apprise's log can quote a token, a password or a recipient, and a server's reply can hold an id
that changes with every attempt. So only codes and plain words are taken from them.
"""

import re
from collections.abc import Sequence
from http import HTTPStatus
from urllib.parse import unquote

from alloyloop.domain.errors import Refusal

GATEWAY_TIMEOUTS = (504, 524)
"""The statuses with which a gateway says that it passed a request on and got no answer."""
_NO_CONNECTION = {
    "connection refused|actively refused": "the connection was refused",
    "name or service|name resolution|nodename|getaddrinfo|failed to resolve": (
        "the server's name was not found"
    ),
    "certificate.verify": "the server's certificate is not trusted",
    r"\[ssl|sslerror|starttls extension": "no encrypted connection could be made",
    "proxyerror": "the proxy does not connect to the server",
    "unreachable|no route": "the network does not reach the server",
    "connecttimeout": "the connection timed out",
}
"""The cause to record, by a pattern for the errors that mean that no connection was made."""
_SMTP_REPLY = re.compile(r"\(([45]\d\d), b?['\"](.*?)['\"][,)]")
_HTTP_STATUS = re.compile(r"(?:error|status|code)[=: ]+([345]\d\d)\b")
_WHILE_CONNECTING = re.compile(
    r"Connection error while submitting email|[\w ]*Exception.*Max retries exceeded"
)
"""Matches apprise's log line for a failed mail greeting or login, or a failed chat connection."""


class Unreachable(Refusal):
    """The address's server cannot be used, so its other messages and recipients would fail too."""


class Unconfirmed(Refusal):
    """The server was given the message and did not answer, so it may well have delivered it."""

    def __init__(self) -> None:
        super().__init__(
            "the server timed out or hung up before it confirmed a message. The message may have "
            "arrived, so it is not sent again."
        )


def fault_in_log(service: str, log: Sequence[str], address: str) -> Refusal:
    """The refusal for a failed message, from apprise's log. It never quotes `address`."""
    # At debug level the log also has the message itself, which may quote any file's name.
    errors = "\n".join(line for line in log if re.match(r"[\w ]*Exception", line))
    connecting = any(map(_WHILE_CONNECTING.match, log))
    failed = f"{service} did not take a message"
    if reply := _SMTP_REPLY.search(errors):
        kind = Unreachable if connecting else Refusal
        return kind(f"{failed}: the server answered {reply[1]}{_plain_words(reply[2], address)}.")
    for pattern, cause in _NO_CONNECTION.items():
        if re.search(pattern, errors, re.IGNORECASE):
            return Unreachable(f"{failed}: {cause}.")
    if errors:
        ending = "timed out" if "timed out" in errors else "broke off"
        return Unreachable(f"{failed}: the connection {ending}.") if connecting else Unconfirmed()
    if status := _HTTP_STATUS.search("\n".join(line for line in log if line.startswith("Failed"))):
        if int(status[1]) in GATEWAY_TIMEOUTS:
            return Unconfirmed()
        phrase = next((f" {known.phrase}" for known in HTTPStatus if known == int(status[1])), "")
        return Refusal(f"{failed}: the server answered {status[1]}{phrase}.")
    return Refusal(f"{failed}. `apprise -vv -b test ADDRESS` shows why.")


def _plain_words(reply: str, address: str) -> str:
    """The status code and ordinary words of a mail server's reply, each after a space.

    Words that are part of `address` are left out, since they may be secret.
    """
    parts_of_address = re.split(r"[/:@?&=,]", unquote(address).lower())
    words = [
        word
        for word in reply.replace("\\n", " ").split()
        if re.fullmatch(r"[45]\.\d+\.\d+|[A-Za-z][a-z]*[.,:]?", word)
        and word.lower().rstrip(".,:") not in parts_of_address
    ]
    return "".join(f" {word}" for word in words[:25]).rstrip(".,:")
