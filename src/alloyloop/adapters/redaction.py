"""Keeping webhook addresses and tokens out of the stored spec.

Each is stored as its hash, which still tells a changed setting, and finds the real one again. That
goes for the name of a variable too, since a token that is pasted in its place can look like one.
"""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path

from alloyloop.adapters.spec_file import SPEC_FILE, parse_spec, read_spec_text
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import ADDRESS

_HIDDEN = re.compile(r"(https://hidden\.invalid/|hidden_)[0-9a-f]{32}")
_SETTING = re.compile(
    r"""(?i)((?:web[-_ ]?hook|token)(?:[-_ ]?env)?["']?\s*=\s*(?:\"\"\"|'''|["'])\s*)([^"'\s]+)"""
)
_COMMENT = re.compile(r"""(?m)^((?:[^#"'\n]|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')*)(#.*)""")
_ADDRESS = re.compile(r"(?i)(https?://[^/\s\"']+/|\b(?!https?:)[a-z][\w+]*://)[^\s\"']+")
_STRING = r"""\"\"\".*?\"\"\"|\'\'\'.*?\'\'\'|"(?:[^"\\\n]|\\.)*"|'[^'\n]*\'"""
_CREDENTIAL = re.compile(
    r"(?i)((?:token|passw(?:or)?d|passphrase|secret|credential|auth(?:orization)?"
    r"""|(?:api|access|secret|private)[-_ ]?key)s?["']?\s*=\s*)"""
    rf"""(?:{_STRING}|\[(?>{_STRING}|[^]"'])*\]|\d+(?=[ \t]*(?:[,}}#\r\n]|$)))""",
    re.DOTALL,
)
_IN_AN_ADDRESS = re.compile(
    r"""(?i)(?<=://)[^/\s"'@]+(?=@)|([?&][\w-]*(?:token|key|secret|password)=)[^&\s"'{]+"""
)


def for_others(text: str) -> str:
    """The spec's text for handing over, with every credential that can be recognised hidden.

    Beyond `without_secrets`, it hides a plug-in's keys that are named like a credential, and logins
    and secret query parameters in addresses.
    """
    stored = _CREDENTIAL.sub(r'\1"hidden"', without_secrets(text))
    return _IN_AN_ADDRESS.sub(r"\1hidden", stored)


@lru_cache(maxsize=8)
def without_secrets(text: str) -> str:
    """The spec's text, with the values of `webhook`, `webhook_env` and `token_env` hashed.

    Addresses in its comments lose their paths. Refuses a spec whose secrets cannot be hidden.
    """
    spec = parse_spec(text)
    hidden = _SETTING.sub(_hide_setting, text)
    stored = _COMMENT.sub(lambda line: line[1] + _ADDRESS.sub(r"\1...", line[2]), hidden)
    for secret in _secrets(spec):
        if not re.fullmatch(rf"{ADDRESS}|[A-Za-z_]\w*", secret):
            raise Refusal(
                "give the name of an environment variable, not the token.",
                place=Place("lab.token_env"),
            ).placed(SPEC_FILE)
        if "://" in secret:
            stored = stored.replace(secret, _hidden(secret))
    if _secrets(parse_spec(stored)) != [_hidden(secret) for secret in _secrets(spec)]:
        raise Refusal(
            "write webhook, webhook_env and token_env plainly, without escapes, so that they can "
            "be kept out of the record.",
            place=Place(SPEC_FILE),
        )
    return stored


def variable_named(stored: str) -> str:
    """The name of the set environment variable whose name hashes to `stored`, or else `stored`."""
    return next((name for name in os.environ if _hidden(name) == stored), stored)


def with_token_variable(spec: Spec) -> Spec:
    """The spec with the real name in `lab.token_env` in place of its stored hash."""
    keys = _token_keys(spec)
    variables = {key: variable_named(getattr(spec.lab, key)) for key in keys}
    return spec.model_copy(update={"lab": spec.lab.model_copy(update=variables)}) if keys else spec


def webhook_addresses(spec: Spec, folder: Path) -> list[str]:
    """The unhashed addresses to notify: one from campaign.toml, or those in `webhook_env`.

    Refuses if neither place has them any longer.
    """
    if not (stored := spec.notify.webhook):
        if listed := os.environ.get(variable_named(spec.notify.webhook_env or ""), "").split():
            return listed
        raise Refusal("the variable that notify.webhook_env names is not set.")
    written = (match[2] for match in _SETTING.finditer(read_spec_text(folder)))
    for address in written:
        if _hidden(address) == _hidden(stored) and not _HIDDEN.fullmatch(address):
            return [address]
    raise Refusal(f"its address is not stored, and {SPEC_FILE} no longer gives it.")


def _token_keys(spec: Spec) -> list[str]:
    """The keys of `[lab]` that are `token_env` in any letter case, and hold text."""
    extra = (spec.lab.model_extra or {}).items()
    return [key for key, value in extra if key.lower() == "token_env" and isinstance(value, str)]


def _secrets(spec: Spec) -> list[str]:
    """The values of `webhook`, `webhook_env` and `token_env` that the spec sets."""
    tokens = (getattr(spec.lab, key) for key in _token_keys(spec))
    return list(filter(None, [spec.notify.webhook, spec.notify.webhook_env, *tokens]))


def _hide_setting(match: re.Match[str]) -> str:
    """The matched setting, with a hash in place of its value if it is one of alloyloop's keys.

    A plain `token = "..."` is a plug-in's own key, whose value the plug-in needs.
    """
    is_ours = re.match(r"(?i)web|token[-_ ]?env", match[1])
    return match[1] + (_hidden(match[2]) if is_ours else match[2])


def _hidden(secret: str) -> str:
    """The stored form of a secret: its hash, shaped like an address or a variable's name.

    A secret that is already in that form is returned unchanged.
    """
    if _HIDDEN.fullmatch(secret):
        return secret
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:32]
    return f"https://hidden.invalid/{digest}" if "://" in secret else f"hidden_{digest}"
