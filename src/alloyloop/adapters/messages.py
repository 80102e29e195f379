"""Sending a message: to chat and mail through apprise, and to any other address as JSON."""

import html
import re
from collections.abc import Mapping
from typing import Any

from alloyloop.adapters.http import Endpoint
from alloyloop.domain.errors import Refusal

TIMEOUT_SECONDS = 10
_CHAT_HOSTS = re.compile(
    r"https://(hooks\.slack(-gov)?\.com|chat\.googleapis\.com|([\w-]+\.)?discord(app)?\.com"
    r"|[\w.-]+\.(logic\.azure|powerplatform|appsplatform)\.[\w.]+)[:/]",
    re.IGNORECASE,
)
"""Slack's, Google Chat's, Discord's and Teams' own addresses. apprise recognises more, some by
their path alone, and would take those from a plain webhook."""
_LOOK_ALIKES = str.maketrans("@<>[]`*~|", "＠‹›［］'∗∼¦")


def as_text(words: str) -> str:
    """No chat service finds a mention, a link or markup in it, and no mail a second header."""
    return re.sub(r"(?<=:)(?=//)", "\u200b", " ".join(words.split())).translate(_LOOK_ALIKES)


def send(address: str, message: Mapping[str, Any]) -> None:
    """`message` has the keys of the JSON webhook. A refusal never quotes the address."""
    text = as_text(f"{message['campaign']}: {message['summary']}")
    is_web = address.lower().startswith(("http://", "https://"))
    if (not is_web or _CHAT_HOSTS.match(address)) and (service := _service(address)):
        # Chat would show a title beside the text, and mail needs one as its subject.
        title = text if address.lower().startswith("mailto") else ""
        if not service.notify(text, title, body_format="text"):
            raise Refusal(f"{service[0].service_name} did not take the message.")
    elif is_web:
        body = {**message, "text": html.escape(text, quote=False)}
        Endpoint(address, TIMEOUT_SECONDS).call("POST", body=body)
    else:
        raise Refusal("its address is not one that apprise knows, like mailtos:// or mmosts://.")


def _service(address: str) -> Any:
    from apprise import Apprise, AppriseAsset

    # Without these, each message would have its reader fetch a logo from the internet.
    asset = AppriseAsset(app_id="alloyloop", app_url="", image_url_mask="", image_url_logo="")
    service = Apprise(asset=asset)
    return service if service.add([address]) else None
