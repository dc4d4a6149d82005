"""A stand-in for an OpenAI-compatible server, on the loopback interface.

``python tests/support/mock_server.py LATENCY`` prints its URL and serves until its standard input closes.
"""

import json
import math
import random
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()


@dataclass
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message, headers=None, **fields):
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


def completion(body, content, *, finish="stop", top=None, fingerprint="fp_1", prompt_tokens=None, **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    if top is not None:
        entries = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
        choice["logprobs"] = {"content": [{**entries[0], "top_logprobs": entries}]}
    if prompt_tokens is None:
        prompt_tokens = sum(len(turn["content"]) for turn in body["messages"]) // 4 + 1
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 1}
    return {"model": body["model"], "system_fingerprint": fingerprint, "choices": [choice], "usage": usage}


def conformist(body, logprobs=True, **kwargs):
    """Answers the debate as a spin with lambda 0.15 and gamma 0.2."""
    heard = [turn for turn in body["messages"] if turn["role"] == "user"][-1]["content"].partition("chose: ")[2]
    lean = 0.3 * (heard.count("O") - heard.count("I")) + 0.2
    temperature = body.get("temperature", 1) or 1e-2
    picks_o = random.Random(body.get("seed")).random() < (1 + math.tanh(lean / temperature / 2)) / 2
    top = {"O": -math.log1p(math.exp(-lean)), "I": -math.log1p(math.exp(lean))}
    return completion(body, "O" if picks_o else "I", top=top if logprobs and body.get("logprobs") else None, **kwargs)


def llm_of(server, **options):
    from llmabm.llm import ServerLLM  # Not at the top, where it would slow the start of a mock in its own process.

    return ServerLLM("mock", server.url, **options)


class MockServer:
    """``respond(body)`` returns a JSON value, a ``Response`` or ``DROP``. ``requests`` holds each body posted."""

    def __init__(self, respond=conformist, latency=0.0):
        self.respond, self.latency = respond, latency
        self.pages = {"/v1/models": {"data": []}}
        self.requests, self.headers, self.paths, self.times = [], [], [], []
        self.in_flight = self.most_in_flight = 0
        self.released = threading.Event()
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.mock = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self.spec = f"openai:mock@{self.url}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def repeats(self):
        """How many requests had been made before."""
        return len(self.requests) - len(set(map(json.dumps, self.requests)))

    @property
    def keys(self):
        return [headers["Authorization"] for headers in self.headers]

    def pose_as(self, owner, *models):
        self.pages["/v1/models"] = {"data": [{"id": name, "owned_by": owner} for name in models or ["mock"]]}

    def hang(self):
        self.released.wait(60)
        return DROP

    def close(self):
        self.released.set()
        self._http.shutdown()
        self._http.server_close()

    def handle(self, body, path, headers):
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            self.paths.append(path)
            self.times.append(time.monotonic())
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            time.sleep(self.latency)
            return self.respond(body)
        finally:
            with self._lock:
                self.in_flight -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(self.server.mock.pages.get(self.path, error(404, "no such page")))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(self.server.mock.handle(body, self.path, self.headers))

    def _send(self, result):
        if result is DROP:
            self.close_connection = True
            return
        response = result if isinstance(result, Response) else Response(200, result)
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    print(MockServer(latency=float(sys.argv[1])).url, flush=True)
    sys.stdin.read()
