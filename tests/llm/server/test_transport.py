"""HTTP itself: connections that are kept, proxies and certificates. Every server here is a mock on loopback."""

import datetime
import ipaddress
import select
import socket
import socketserver
import ssl
import threading

import pytest
from helpers import ask, say
from mock_server import DROP, MockServer, Response, _Handler, completion, llm_of

from llmabm import BackendError, InputError
from llmabm.llm.server import transport
from llmabm.llm.server.transport import Transport


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def connections(monkeypatch):
    """The server's end of each."""
    opened, setup = [], _Handler.setup
    monkeypatch.setattr(_Handler, "setup", lambda handler: opened.append(handler.request) or setup(handler))
    return opened


@pytest.fixture
def secure(server, tmp_path, monkeypatch):
    """The mock, behind a certificate that nobody trusts yet. Gives its spec and the certificate's file."""
    x509 = pytest.importorskip("cryptography.x509")
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=mock")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    file = tmp_path / "mock.pem"
    file.write_bytes(certificate.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    accept = server._http.get_request
    server._http.get_request = lambda: (context.wrap_socket((got := accept())[0], server_side=True), got[1])
    server.respond, server.url = lambda body: completion(body, "Hi"), server.url.replace("http:", "https:")
    return file


def test_a_connection_serves_many_calls_and_one_that_was_closed_costs_none(server, connections):
    server.respond, client, url = lambda body: {}, Transport({}, 5), f"{server.url}/chat/completions"
    assert [client.request(url, b"{}").status for _ in range(3)] == [200] * 3
    (only,) = connections
    only.shutdown(socket.SHUT_RDWR)
    select.select([transport._idle._kept[-1][1].sock], [], [], 5)
    assert (client.request(url, b"{}").status, len(connections), len(server.requests)) == (200, 2, 4)


def test_a_connection_that_has_lain_idle_is_not_used(server, connections, monkeypatch):
    monkeypatch.setattr(transport, "SECONDS_IDLE", -1)
    server.respond, client = lambda body: {}, Transport({}, 5)
    assert [client.request(server.url, b"{}").status for _ in range(2)] == [200] * 2
    assert (len(connections), len(transport._idle._kept)) == (2, 1)


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n{}",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}",
    ],
)
def test_each_way_of_ending_a_reply_is_read(server, monkeypatch, reply):
    def send(handler, result):
        handler.wfile.write(reply)
        handler.close_connection = b"chunked" not in reply

    monkeypatch.setattr(_Handler, "_send", send)
    server.respond, client = lambda body: {}, Transport({}, 5)
    assert [client.request(server.url, b"{}")[::2] for _ in range(3)] == [(200, b"{}")] * 3
    assert server.headers[0]["Host"] == server.url.split("/")[2]


def test_a_call_that_gets_no_reply_is_not_sent_again_unbooked(server):
    server.respond = lambda body: completion(body, "Hi") if len(server.requests) == 1 else DROP
    llm = llm_of(server, retries=0)
    ask(llm, say)
    with pytest.raises(BackendError, match="No reply from"):
        ask(llm, say, seed=1)
    assert len(server.requests) == 2


@pytest.mark.parametrize("location", ["/v1/chat/completions", "file:///etc/hostname"])
def test_a_redirect_that_leads_nowhere_is_an_error(server, location):
    server.respond = lambda body: Response(307, {}, {"Location": location})
    with pytest.raises(BackendError, match=r"answered 307|no http address"):
        ask(llm_of(server, retries=0), say)


def test_a_proxy_is_used_unless_the_host_is_exempt(server, monkeypatch):
    proxy = MockServer(lambda body: completion(body, "By proxy"))
    server.respond = lambda body: completion(body, "Direct")
    monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1").replace("//", "//ann:p%40ss@"))
    assert ask(server.spec, say) == ["By proxy"]
    assert proxy.paths == [f"{server.url}/chat/completions"]
    assert proxy.headers[0]["Proxy-Authorization"] == "Basic YW5uOnBAc3M="
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert ask(server.spec, say) == ["Direct"]
    proxy.close()


def test_a_proxy_of_another_kind_is_named_and_not_passed_by(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://ann:secret@127.0.0.1:9")
    with pytest.raises(BackendError, match="begins with socks5://") as raised:
        ask(llm_of(server, retries=0), say)
    assert ("secret" in str(raised.value), server.requests) == (False, [])


def test_a_certificate_must_be_trusted(server, secure, monkeypatch):
    with pytest.raises(BackendError, match="CERTIFICATE_VERIFY_FAILED"):
        ask(llm_of(server, retries=0), say)
    monkeypatch.setenv("SSL_CERT_FILE", str(secure))
    assert ask(llm_of(server, retries=0, timeout=30), say, n=20) == ["Hi"] * 20


def test_https_is_tunnelled_so_that_a_proxy_never_sees_the_key(server, secure, monkeypatch):
    seen = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            seen.append(self.request.recv(4096))
            with socket.create_connection(("127.0.0.1", server._http.server_port)) as onward:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: onward, onward: self.request}
                while (ready := select.select(other, [], [], 2)[0]) and (data := ready[0].recv(65536)):
                    seen.append(data)
                    other[ready[0]].sendall(data)

    socketserver.ThreadingTCPServer.daemon_threads = True
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("SSL_CERT_FILE", str(secure))
        monkeypatch.setenv("LAB_KEY", "lab-key-123")
        assert ask(llm_of(server, key_variable="LAB_KEY"), say) == ["Hi"]
        proxy.shutdown()
    assert seen[0].startswith(b"CONNECT 127.0.0.1:")
    assert (server.keys, b"lab-key" in b"".join(seen)) == (["Bearer lab-key-123"], False)


def test_a_header_from_the_environment_that_cannot_be_sent_is_named(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X Lab: \u00e9")
    with pytest.raises(InputError, match="OPENAI_CUSTOM_HEADERS"):
        ask(llm_of(server, key_variable="OPENAI_API_KEY"), say)
