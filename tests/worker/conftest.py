import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Webhook(ThreadingHTTPServer):
    """Takes Apprise's JSON on the loopback address."""

    secret = "s3cr3t-path"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received, self.status = [], 200
        self.url = f"json://127.0.0.1:{self.server_port}/{self.secret}"
        self.section = f'[notifications]\nurls = ["{self.url}"]\ndashboard = "https://ctrack.example"\n'

    @property
    def titles(self):
        return [message["title"] for message in self.received]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.received.append(message)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def new_webhook():
    started = []

    def start():
        started.append(Webhook())
        threading.Thread(target=started[-1].serve_forever, args=(0.02,), daemon=True).start()
        return started[-1]

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.fixture
def webhook(new_webhook):
    return new_webhook()
