"""A feed of alerts at /feed that grows with each poll, and an unreliable SMS gateway at /sms."""

import json
import math
import sys
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

ALERTS = [
    {"id": uuid.uuid4().hex, "phone": "555-0101", "text": "Gale on the coast"},
    {"id": uuid.uuid4().hex, "phone": "555-0102", "text": "Ice in the hills"},
    {"id": uuid.uuid4().hex, "phone": "555-0103", "text": "Flood in the valley"},
]
FAILURES_BEFORE_SUCCESS = {"555-0101": 0, "555-0102": 2, "555-0103": math.inf}
calls: Counter[str] = Counter()


class Services(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        calls["feed"] += 1
        self.answer(200, ALERTS[: calls["feed"]])

    def do_POST(self) -> None:
        phone = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["to"]
        calls[phone] += 1
        works = calls[phone] > FAILURES_BEFORE_SUCCESS[phone]
        self.answer(200 if works else 503, {"sent": works})

    def answer(self, status: int, content: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Services).serve_forever()
