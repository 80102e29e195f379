"""Chat and mail through apprise, to servers on loopback."""

import email
import email.policy
import json
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from alloyloop import Refusal
from alloyloop.adapters.messages import send

NAME = "@channel <!here> <at>all<∕at> [x](y) `a` *b*.csv"


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        down = self.path in self.server.down
        self.server.heard += [(self.path, body)] * (not down)
        self.send_response(404 if down else 200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                letter = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.heard.append(
                    email.message_from_bytes(letter, policy=email.policy.default)
                )
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


def listening(kind, handler):
    with kind(("127.0.0.1", 0), handler) as server:
        server.heard, server.down, server.at = [], [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def chat(monkeypatch):
    """Whichever host apprise means, its request comes here."""
    for server in listening(ThreadingHTTPServer, Chat):

        def redirected(self, request, usual=requests.Session.send, server=server, **options):
            request.url = f"http://{server.at}{request.path_url}"
            return usual(self, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.Session, "send", redirected)
        yield server


@pytest.fixture
def mail():
    yield from listening(socketserver.ThreadingTCPServer, Mail)


@pytest.mark.parametrize(
    ("address", "path"),
    [
        (f"https://discord.com/api/webhooks/{'1' * 18}/{'a' * 68}", ["content"]),
        ("https://hooks.slack.com/services/T0000000A/B0000000A/" + "a" * 24, []),
        (
            "https://prod-1.westus.logic.azure.com:443/workflows/ab12/triggers/manual/paths/invoke"
            "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=abc",
            ["attachments", 0, "content", "body", -1, "text"],
        ),
        ("mmost://{at}/token", ["text"]),
        ("http://{at}/hooks/token", ["text"]),
    ],
)
def test_each_service_gets_its_own_payload_and_no_markup(chat, address, path):
    send(address.format(at=chat.at), {"campaign": "@all", "summary": f"{NAME} was refused"})
    ((_, text),) = chat.heard
    for key in path:
        text = text[key]
    text = text if path else json.dumps(text, ensure_ascii=False)
    assert (
        "channel" in text and "was refused" in text and "githubusercontent" not in str(chat.heard)
    )
    assert not [mark for mark in ("@", "<", "](", "`", "*b*") if mark in text]


def test_mail_has_the_news_as_its_subject(make, mail):
    address = f"mailto://{mail.at}?from=loop@lab.test&to=ada@lab.test&name=pa55word"
    bench = make(tail=f'[notify]\nwebhook = "{address}"  # was mailtos://me:pa55word@old.test')
    bench.step()
    (letter,) = mail.heard
    assert letter["subject"] == "light-fcc: batch 1 is ready" and "ada@lab.test" in letter["to"]
    assert b"pa55word" not in (bench.folder / "campaign.db").read_bytes()


def test_an_address_that_fails_holds_up_no_other_and_catches_up(make, chat, monkeypatch):
    monkeypatch.setenv("HOOKS", f"mmost://{chat.at}/s3cret\nhttp://{chat.at}/plain")
    bench, chat.down = make(tail='[notify]\nwebhook_env = "HOOKS"'), ["/hooks/s3cret"]
    bench.step()
    bench.step()
    (problem,) = bench.status()["problems"]
    assert "address 1 of 2" in problem and "Mattermost" in problem and "s3cret" not in problem
    chat.down = []
    bench.step()
    bench.step()
    assert [path for path, _ in chat.heard] == ["/plain", "/hooks/s3cret"]
    assert not bench.status()["problems"]


def test_an_unknown_scheme_is_refused_without_quoting_it():
    with pytest.raises(Refusal, match="not one that apprise knows") as refusal:
        send("pigeon://s3cret", {"campaign": "a", "summary": "b"})
    assert "s3cret" not in str(refusal.value)
