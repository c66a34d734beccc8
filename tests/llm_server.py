"""An OpenAI-compatible server on the loopback interface, which answers as a test tells it to."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The word in a text that gives away its label in the taxonomy `shops`.
CUES = {
    "bread": "Food > Bakeries",
    "wine": "Arts > Wineries",
    "cheese": "Food > Restaurants > Pizza",
    "fish": "Food > Restaurants > Sushi",
    "painting": "Arts > Museums",
    "novel": "Books",
}


@dataclass
class Request:
    headers: dict
    body: dict

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        return json.loads(self.body["messages"][1]["content"])

    @property
    def items(self):
        return self.user["items"]


def completion(content, finish_reason="stop", prompt_tokens=100, **message):
    """Return the status, body and headers of a reply. A list stands for JSON with those answers."""
    if isinstance(content, list):
        content = json.dumps({"answers": content})
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 7}}, {}


def failure(status, message="failed", **headers):
    return status, {"error": {"message": message}}, {"retry-after-ms": "1", **headers}


def good_answers(request):
    answers = []
    for item in request.items:
        if "label" in item:
            name = item["label"].split(" > ")[-1]
            answer = {"description": f"About {name}", "examples": [f"{name}, please", f"more {name}"]}
        else:
            answer = {"labels": [label for cue, label in CUES.items() if cue in item["text"]]}
        answers.append({"id": item["id"], **answer})
    return answers


def good_reply(request):
    return completion(good_answers(request))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request({name.lower(): value for name, value in self.headers.items()}, body)
        with server.lock:
            server.requests.append(request)
            reply = server.script.pop(0) if server.script else server.reply
        status, body, headers = reply(request) if callable(reply) else reply
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def loopback_llm():
    """Yield a server that gives the replies in `script` and then `reply`. Each may be a function of the request."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.lock, server.requests, server.script, server.reply = threading.Lock(), [], [], good_reply
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    server.handle_error = lambda *_: None  # a client that has timed out closes its connection
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
