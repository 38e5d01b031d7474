"""A stand-in for a notification service. It listens only on loopback."""

import http.server
import json
import threading

from . import processes_using, wait_until

TOPIC = "Zq7privateTopic4Xw"  # The part of the URL that must appear in no file and no output.


class Receiver(http.server.ThreadingHTTPServer):
    """Use as a context manager. `url` is for Apprise's `json://` service, which posts to it."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{TOPIC}"
        self.received = []
        self.status = 200
        self.may_answer = threading.Event()  # Clear it to make the receiver hang.
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    @property
    def titles(self):
        return [each["title"] for each in self.received]

    def wait_for(self, count):
        """The latest notification, once that many have come."""
        wait_until(lambda: len(self.received) >= count, what=f"{count} notifications")
        return self.received[count - 1]

    def all_titles(self, state_home):
        """Every title, once no process of the test is left that could send another."""
        wait_until(lambda: not processes_using(state_home), what="recorders and senders to end")
        return self.titles


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(json.loads(body))
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
