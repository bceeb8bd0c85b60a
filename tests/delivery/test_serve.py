import random
import re
import resource
import socket
import stat
import zlib
from contextlib import ExitStack, suppress

import pytest
from post import (
    give_model,
    ham,
    learned_as,
    needs,
    scored_between,
    serving,
    spam,
    with_startup_code,
)

from nbcli import store
from nbcli.documents import MAX_DOCUMENT_BYTES

SOCKET = ("--socket", "nb.sock")
LEARN_SPAM = ("Message-class: spam", "Set: local")
OK = b"SPAMD/1.1 0 EX_OK\r\n"


@pytest.fixture(autouse=True)
def model(nb, monkeypatch):
    monkeypatch.chdir(nb.folder)  # A socket's path has to be short.
    return give_model(nb)


def request(command, message, *headers, version="1.5"):
    lines = [f"{command} SPAMC/{version}", *headers, f"Content-length: {len(message)}", "", ""]
    return "\r\n".join(lines).encode() + message


def connect(data=b""):
    client = socket.socket(socket.AF_UNIX)
    client.connect("nb.sock")
    client.settimeout(20)
    client.sendall(data)
    return client


def answer(client):
    with client, client.makefile("rb") as stream:
        with suppress(OSError):
            client.shutdown(socket.SHUT_WR)
        return stream.read()


def ask(*parts, **options):
    return answer(connect(request(*parts, **options)))


def is_spam(message):
    return b"Spam: True ; " in ask("CHECK", message)


@needs("spamc")
def test_spamc(nb):
    def spamc(options, message=b"", status=0):
        return nb.shell(f"spamc -x -U nb.sock {options}", stdin=message, status=status).stdout

    bad, good = b"X-NB-Verdict: ham\n" + spam(), ham().replace(b"\n", b"\r\n")
    with serving(nb, *SOCKET, "--allow-learn"):
        assert spamc("-K").startswith(b"SPAMD/1.5 0")
        assert re.fullmatch(rb"\d+\.\d/5\.0\n", spamc("-c", bad, status=1))
        spamc("-c", good)
        assert spamc("-y", bad) == b"NB_SPAM"
        assert b"log odds" in spamc("-R", good)
        assert b"log odds" in spamc("-r", bad)
        assert spamc("-r", good) == b""
        for message in bad, good:
            filtered = nb("filter", stdin=message).stdout
            processed = spamc("", b"X-Spam-Flag: YES\n\tforged\n" + message)
            assert processed == spamc("--headers", message)
            assert re.sub(rb"X-Spam-.*\n", b"", processed) == filtered
            assert (b"\nX-Spam-Flag: YES" in processed) == (message is bad)
            assert re.search(rb"\nX-Spam-Status: (Yes|No), score=\S+ required=5.0", processed)
        for kind, label in ("spam", "spam"), ("ham", "ham"), ("forget", None):
            assert b"successfully" in spamc(f"-L {kind}", good)
            assert learned_as(nb, good) == label
        assert b"already" in spamc("-L forget", good)


def test_what_other_clients_send(nb, model):
    message, before = spam(), model.read_bytes()
    with serving(nb, *SOCKET):
        checked = ask("CHECK", message)
        assert ask("CHECK", zlib.compress(message), "Compress: zlib") == checked
        assert answer(connect(b"CHECK SPAMC/1.0\n\n" + message)) == checked
        assert ask("REPORT", message, version="1.2").startswith(checked)
        assert answer(connect(request("CHECK", message) + b"\r\n")) == checked
        assert answer(connect(b"SKIP SPAMC/1.5\r\n\r\n")) == b""
        assert b"--allow-learn" in ask("TELL", message, *LEARN_SPAM)
        assert answer(connect(request("PROCESS", message)[:-1])).startswith(b"SPAMD/1.0 76 ")

        too_large = b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % (MAX_DOCUMENT_BYTES + 1)
        assert b"64 MiB" in answer(connect(too_large))
        bomb = zlib.compress(bytes(MAX_DOCUMENT_BYTES + 1), 1)
        assert b"64 MiB" in ask("CHECK", bomb, "Compress: zlib")
        assert b"do not end" in ask("CHECK", message, "User: " + "x" * 10_000)
    assert model.read_bytes() == before


def test_damaged_requests_get_an_answer_and_change_nothing(nb, model):
    chance, before = random.Random(2), model.read_bytes()
    commands = ["PING", "CHECK", "SYMBOLS", "REPORT", "PROCESS", "HEADERS", "TELL"]
    with serving(nb, *SOCKET) as server:
        for _ in range(400):
            message = chance.choice([spam(), b"", chance.randbytes(40), zlib.compress(ham())])
            headers = chance.sample([*LEARN_SPAM, "Compress: zlib", "Compress: x", "é", ":"], 1)
            data = bytearray(request(chance.choice(commands), message, *headers))
            for _ in range(chance.randrange(3)):
                at = chance.randrange(len(data) + 1)
                data[at : at + chance.choice([0, 1, 1, 999])] = chance.randbytes(1)
            assert re.match(rb"SPAMD/1\.\d (0|65|76|77) [ -~]+\r\n", answer(connect(data))), data
        assert is_spam(spam())
        server.terminate()
        assert all(line.startswith(b"nb: dropped a request: ") for line in server.stderr)
        assert server.wait() == 0
    assert model.read_bytes() == before


def test_a_new_model_is_picked_up_unless_it_is_damaged(nb, model):
    message = spam()
    with serving(nb, *SOCKET) as server:
        assert is_spam(message)
        model.write_bytes(model.read_bytes()[:-500])
        assert is_spam(message)
        assert b"log odds" in ask("REPORT", message)
        assert b"damaged" in server.stderr.readline()
        give_model(nb, ham="spam", spam="ham")
        assert not is_spam(message)


def test_scores_are_on_the_scale_of_spamassassin(nb):
    give_model(nb, size=400)
    ranges = [(0, 0.001), (0.3, 0.79), (0.81, 0.999), (0.99999, 1)]
    messages = [scored_between(nb, *bounds) for bounds in ranges]
    with serving(nb, *SOCKET):
        points = [float(re.search(rb"; (\S+) / 5.0", ask("CHECK", m))[1]) for m in messages]
    assert points[0] < 0 < points[1] < 5 <= points[2] < 12 < points[3]


def test_a_thousand_clients_at_once_all_get_a_verdict(nb):
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (2048, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    data = request("CHECK", spam())
    with serving(nb, *SOCKET) as server:
        clients = [connect(data[:30]) for _ in range(1000)]
        for client in reversed(clients):
            client.sendall(data[30:])
        assert all(b"Spam: True" in answer(client) for client in clients)
        server.terminate()
        assert server.stderr.read() == b""


def test_stalled_clients_and_a_waiting_learner_hold_up_no_one(nb, model):
    message = ham()
    nb.env |= with_startup_code(nb, "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (64, 64))")
    with (
        serving(nb, *SOCKET, "--allow-learn", "--timeout", "600") as server,
        ExitStack() as stalled,
    ):
        with store.locked(str(model)):
            learner = connect(request("TELL", message, *LEARN_SPAM))
            for _ in range(40):
                stalled.enter_context(connect(b"CHECK SPAMC/1.5\r\n"))
            assert is_spam(spam())
        assert answer(learner) == OK + b"DidSet: local\r\n\r\n"
        assert b"it took too long" in server.stderr.readline()
    assert learned_as(nb, message) == "spam"


def test_a_request_has_a_deadline(nb):
    with serving(nb, *SOCKET, "--timeout", "0.1") as server, connect(b"CHECK") as client:
        assert client.recv(100).startswith(b"SPAMD/1.0 75 ")
        assert b"dropped a request: it took too long" in server.stderr.readline()


def test_the_socket_is_private_and_only_a_stale_one_is_replaced(nb):
    path = nb.write("nb.sock", "precious")
    assert "other than a socket" in nb.refuses("serve", *SOCKET)
    assert path.read_text() == "precious"
    path.unlink()
    with serving(nb, *SOCKET) as server:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert "is listening" in nb.refuses("serve", *SOCKET)
        server.kill()
    with serving(nb, *SOCKET):
        assert is_spam(spam())
    assert not path.exists()


def test_a_port_is_on_loopback_and_the_classes_can_have_other_names(nb):
    give_model(nb, ham="good", spam="junk")
    assert "--spam" in nb.refuses("serve", "--port", 0)
    assert "--socket" in nb.refuses("serve")
    with serving(nb, "--port", 0, "--spam", "Junk", "--allow-learn") as server:
        port = int(re.search(r"on 127\.0\.0\.1 port (\d+)", server.greeting)[1])

        def ask_port(*parts):
            client = socket.create_connection(("127.0.0.1", port), 20)
            client.sendall(request(*parts))
            return answer(client)

        assert b"Spam: True" in ask_port("CHECK", spam())
        assert b"DidSet" in ask_port("TELL", ham(), "Message-class: ham", "Set: local")
    assert nb.model()["classes"]["good"]["documents"] == 21
