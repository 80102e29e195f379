"""How a request reaches its server: through which proxy, and trusting which certificates."""

import os
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network
from threading import Timer
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore
from socksio import SOCKSError

from alloyloop.domain.errors import Refusal

_THIS_COMPUTER = ("127.0.0.1", "localhost", "::1")


@contextmanager
def open_response(
    method: str, url: httpx.URL, body: Any, headers: Mapping[str, str], timeout: float
) -> Iterator[httpx.Response]:
    """Sends one request with a JSON body, and yields the response before its content is read."""
    # httpx's own reading of the environment fails on entries that are meant for other hosts.
    client = httpx.Client(
        verify=_trust_store(url), proxy=_proxy(url), timeout=timeout, trust_env=False
    )
    extensions = {"trace": _SocksDeadline(timeout)}
    try:
        with (
            client,
            client.stream(method, url, json=body, headers=headers, extensions=extensions) as reply,
        ):
            yield reply
    except SOCKSError:
        raise httpx.ProxyError("the proxy does not answer as a SOCKS5 proxy") from None


def failure_cause(error: httpx.HTTPError) -> str:
    """A phrase that says why a request got no answer. It omits the address, which may be secret."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = str(getattr(cause, "verify_message", cause)).rstrip(".")
            return (
                f"its certificate is not trusted: {reason}. If your institute has its own "
                "certificate authority, add it to the system's trust store, or name its file in "
                "SSL_CERT_FILE"
            )
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ProxyError):
        return f"the proxy failed: {str(error).rstrip('.')}"
    return type(error).__name__


def _trust_store(url: httpx.URL) -> ssl.SSLContext:
    """A TLS context that trusts the system's certificates, and those in `SSL_CERT_FILE`."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # On Windows and macOS, the system's store does not read this variable.
    if url.scheme == "https" and (file := os.environ.get("SSL_CERT_FILE")):
        try:
            context.load_verify_locations(file)
        except OSError:
            raise Refusal("SSL_CERT_FILE does not name a readable file of certificates.") from None
    return context


def _proxy(url: httpx.URL) -> httpx.Proxy | None:
    """The proxy that the environment names for this address, or None to connect directly."""
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or _is_reached_directly(url, proxies.get("no", "")):
        return None
    if "://" not in address:
        address = f"http://{address}"
    try:
        proxy = httpx.URL(address.replace("socks://", "socks5://"))
        trusted = _trust_store(proxy) if proxy.scheme == "https" else None
        return httpx.Proxy(proxy, ssl_context=trusted)
    except (ValueError, httpx.InvalidURL):
        # The address is not quoted, since it may hold a password.
        raise Refusal(
            f"The proxy in {url.scheme.upper()}_PROXY or ALL_PROXY cannot be used. Its address "
            f"must start with http://, https:// or socks5://. Or add {url.host} to NO_PROXY."
        ) from None


def _is_reached_directly(url: httpx.URL, no_proxy: str) -> bool:
    """Whether the host is exempt from the proxy, by `no_proxy` or as this computer.

    urllib handles names, but not address ranges, so those are checked here.
    """
    for entry in map(str.strip, no_proxy.split(",")):
        if entry in ("*", f"{url.scheme}://{url.host}", f"{url.scheme}://{url.netloc.decode()}"):
            return True
        with suppress(ValueError):
            if ip_address(url.host) in ip_network(entry.strip("[]"), strict=False):
                return True
    return url.host in _THIS_COMPUTER or bool(proxy_bypass(url.netloc.decode()))


class _SocksDeadline:
    """An httpcore trace callback that ends a slow SOCKS handshake, which has no timeout there."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._timer: Timer | None = None

    def __call__(self, event: str, details: Mapping[str, Any]) -> None:
        """Starts the timer when the handshake starts, and cancels it at the next event."""
        if event == "socks.setup_socks5_connection.started":
            connection = details["stream"].get_extra_info("socket")
            self._timer = Timer(self._seconds, connection.shutdown, [socket.SHUT_RDWR])
            self._timer.start()
        elif self._timer:
            self._timer.cancel()
