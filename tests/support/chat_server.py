"""A server on loopback that speaks OpenAI's chat protocol, for a formula whose truth is known."""

import json
import math
import random
import re
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT = "Is this review positive? Review: {text}"
OPTIONS = {"prompt": PROMPT, "classes": ["negative", "positive"], "label_words": ["No", "Yes"]}
WEIGHTS = {"good": 4.0, "great": 5.0, "fine": 3.0, "bad": -4.0, "dull": -3.0, "awful": -5.0}

_SPELLINGS = {"Yes": {"Yes": 0.6, " Yes": 0.1, "yes": 0.3}, "No": {"No": 0.8, " no": 0.2}}
_OTHER_TOKENS = {"I": 0.03, "The": 0.01, "N": 0.005}

Request = namedtuple("Request", "number text body headers path time")
Raw = namedtuple("Raw", "status body headers length", defaults=({}, None))
"""What a fault sends in place of the reply. With a `length` beyond the body's, the reply is cut off."""


def log_odds(text):
    """Of Yes."""
    return 0.25 + sum(WEIGHTS.get(word, 0) for word in re.findall(r"\w+", text.lower()))


def true_reasons(text):
    words = [word for word in re.findall(r"\w+", text) if word.lower() in WEIGHTS]
    return json.dumps(sorted(words, key=lambda word: -WEIGHTS[word.lower()] * log_odds(text)))


def error(status, message="It went wrong", headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def saying(content, top=None, ending="stop", **message):
    """`top` gives the log-probability of each token that could have come first. The first one did."""
    listed = [{"token": token, "logprob": value} for token, value in (top or {}).items()]
    logprobs = {"content": [{**listed[0], "top_logprobs": listed}]} if listed else None
    message = {"role": "assistant", "content": content, **message}
    return Raw(
        200, {"choices": [{"index": 0, "finish_reason": ending, "message": message, "logprobs": logprobs}]}
    )


class ChatServer(ThreadingHTTPServer):
    """`fault` sees each request, and may wait, or return a `Raw`. `noise` is a deviation of the log-odds."""

    request_queue_size = 64

    def __init__(self, formula=log_odds, *, logprobs=True, reasons=true_reasons, fault=None, noise=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.formula, self.logprobs, self.reasons, self.fault, self.noise = (
            formula,
            logprobs,
            reasons,
            fault,
            noise,
        )
        self.requests, self.lock, self.random = [], threading.Lock(), random.Random(0)
        self.in_flight = self.most_in_flight = 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def options(self):
        return {**OPTIONS, "endpoint": self.url, "quiet": True}

    @property
    def flags(self):
        labels = ["--classes", "negative,positive", "--label-words", "No,Yes"]
        return ["--endpoint", self.url, "--prompt", PROMPT, *labels]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up in these tests."""

    def reply_to(self, request):
        if self.fault and (raw := self.fault(request)):
            return raw
        if "JSON list" in request.body["messages"][-1]["content"]:
            return saying(self.reasons(request.text))
        value = self.formula(request.text) + self.random.gauss(0, self.noise)
        answer = "Yes" if value > 0 else "No"
        if not (self.logprobs and request.body.get("logprobs")):
            return saying(answer)
        mass = 1 - sum(_OTHER_TOKENS.values())
        chances = {"Yes": mass / (1 + math.exp(-value)), "No": mass / (1 + math.exp(value))}
        top = {token: share * chances[word] for word in chances for token, share in _SPELLINGS[word].items()}
        ranked = sorted((top | _OTHER_TOKENS).items(), key=lambda one: -one[1])
        listed = {token: math.log(p) for token, p in ranked[: request.body["top_logprobs"]]}
        return saying(answer, {answer: listed[answer]} | listed)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = body["messages"][0]["content"].removeprefix(PROMPT.removesuffix("{text}"))
        with server.lock:
            request = Request(len(server.requests), text, body, self.headers, self.path, time.monotonic())
            server.requests.append(request)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        is_known = self.path.partition("?")[0] == "/v1/chat/completions"
        raw = server.reply_to(request) if is_known else error(404, "Not found")
        with server.lock:
            server.in_flight -= 1
        content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        usual = {"Content-Type": "application/json", "Content-Length": raw.length or len(content)}
        for name, value in (usual | raw.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)
        self.close_connection = raw.length is not None

    def log_message(self, *_):
        pass
