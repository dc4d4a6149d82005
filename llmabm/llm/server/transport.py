"""HTTP on connections that are kept open.

It stands on ``http.client``, since the usual clients take two to four times its CPU, and so cannot make a thousand
calls a second: see benchmarks/client.py. Nothing is ever sent twice, because each call may be paid for.
"""

import atexit
import base64
import http.client
import os
import selectors
import ssl
import string
import threading
import time
import urllib.request
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

import truststore

from llmabm.llm.server.providers import same_host

SECONDS_IDLE = 5
_MOST_REDIRECTS = 10
_HEADERS = {
    "Accept-Encoding": "identity",
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": "llmabm",
}
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class NotConnected(Exception):
    """Nothing was sent."""


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Transport:
    """Any number of threads may use it. The ``private`` headers go to the host that is asked, and to no other."""

    def __init__(self, private: Mapping[str, str], timeout: float) -> None:
        self._private, self._timeout = private, timeout
        self._routes: dict[tuple[str, bool], _Route] = {}

    def request(self, url: str, body: bytes | None = None) -> Response:
        """POST the body, or else GET. Raises ``NotConnected``, ``OSError`` or ``http.client.HTTPException``."""
        is_private = True
        for _ in range(_MOST_REDIRECTS):
            if (url, is_private) not in self._routes:
                self._routes[url, is_private] = _Route(url, self._private if is_private else {}, self._timeout)
            response = self._routes[url, is_private].request(body)
            keeps_the_method = (307, 308) if body else (301, 302, 303, 307, 308)
            if response.status not in keeps_the_method or not response.headers["Location"]:
                break
            before, url = url, urljoin(url, response.headers["Location"])
            is_private &= same_host(url, before) or same_host(url, before.replace("http:", "https:", 1))
        return response


class _Route:
    """The connections to one URL, through any proxy that the environment or the system names for it."""

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        self._url, self._timeout = urlsplit(url), timeout
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise http.client.InvalidURL("it redirects to something that is no http address")
        self._proxy = _proxy_for(self._url)
        is_relayed = self._proxy and self._url.scheme == "http"
        target = url if is_relayed else self._url._replace(scheme="", netloc="", fragment="").geturl() or "/"
        host = self._url.netloc.rpartition("@")[2].encode("idna").decode()
        headers = {"Host": host, **_HEADERS, **headers, **(_proxy_headers(self._proxy) if is_relayed else {})}
        lines = [f"{quote(target, safe=string.punctuation)} HTTP/1.1", *map(": ".join, headers.items())]
        self._head = "\r\n".join(lines).encode("ascii")
        """All of a request but its method and body. Making it once, and sending all in one piece, saves a sixth."""

    def request(self, body: bytes | None) -> Response:
        message = b"GET %b\r\n\r\n" % self._head
        if body:
            message = b"POST %b\r\nContent-Length: %d\r\n\r\n%b" % (self._head, len(body), body)
        connection = _idle.take(self) or self._connect()
        try:
            connection.sock.sendall(message)
            with http.client.HTTPResponse(connection.sock) as reply:
                reply.begin()
                response = Response(reply.status, reply.headers, reply.read())
        except BaseException:
            connection.close()
            raise
        if reply.will_close or reply.status < 200:  # After one of those, another reply is still to come.
            connection.close()
        else:
            _idle.add(self, connection)
        return response

    def _connect(self) -> http.client.HTTPConnection:
        first, is_secure = self._proxy or self._url, self._url.scheme == "https"
        address = first.hostname or "", first.port or (443 if first.scheme == "https" else 80)
        connection = http.client.HTTPConnection(*address, self._timeout)
        if is_secure:
            connection = http.client.HTTPSConnection(*address, timeout=self._timeout, context=_trust())
        if is_secure and self._proxy:
            connection.set_tunnel(self._url.hostname or "", self._url.port or 443, _proxy_headers(self._proxy))
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise NotConnected(error) from None
        return connection


class _IdleConnections:
    """Those of all routes, from the oldest. They are soon closed, since a router may forget one without a word."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: deque[tuple[_Route, http.client.HTTPConnection, float]] = deque()

    def close(self) -> None:
        for _, connection, _ in list(self._kept):
            connection.close()

    def add(self, route: _Route, connection: http.client.HTTPConnection) -> None:
        with self._lock:
            self._kept.append((route, connection, time.monotonic()))

    def take(self, route: _Route) -> http.client.HTTPConnection | None:
        while connection := self._latest(route):
            if _is_open(connection):
                return connection
            connection.close()
        return None

    def _latest(self, route: _Route) -> http.client.HTTPConnection | None:
        with self._lock:
            while self._kept and self._kept[0][2] < time.monotonic() - SECONDS_IDLE:
                self._kept.popleft()[1].close()
            for place in reversed(range(len(self._kept))):
                if self._kept[place][0] is route:
                    connection = self._kept[place][1]
                    del self._kept[place]
                    return connection
        return None


def _is_open(connection: http.client.HTTPConnection) -> bool:
    """An idle connection has something to read only if the server has closed it."""
    with _Selector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return not selector.select(0)


def _proxy_for(url: SplitResult) -> SplitResult | None:
    proxies = urllib.request.getproxies()
    if not (named := proxies.get(url.scheme) or proxies.get("all")) or urllib.request.proxy_bypass(url.netloc):
        return None
    if (proxy := urlsplit(named if "://" in named else f"http://{named}")).scheme != "http":
        raise NotConnected(f"the proxy's address begins with {proxy.scheme}://, and llmabm can use only http://")
    return proxy


def _proxy_headers(proxy: SplitResult | None) -> dict[str, str]:
    if not (proxy and proxy.username):
        return {}
    login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}


def _trust() -> ssl.SSLContext:
    """The certificates that the environment names, or else the system's. Handshakes that shared one would queue."""
    is_named = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    return ssl.create_default_context() if is_named else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


_idle = _IdleConnections()
atexit.register(_idle.close)
