"""A proxy on loopback that mistreats Ray's log routes on demand."""

import contextlib
import socket
import socketserver
import threading
import time


class FaultyProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target_port = target_port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.is_down = False
        self.requests = []  # The first line of each.
        self.log_bytes = 0
        self.bytes_a_second = None  # For each read of a log.
        self.streams = set()
        self.read_limits = []  # Each cuts one finite read of the log short, after so many bytes.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def break_streams(self, fault):
        """`cut` closes each open stream. `stall` leaves it open, and swallows what comes."""
        streams, self.streams = self.streams, set()
        for connection in streams:
            connection.is_stalled = True
            if fault == "cut":
                connection.hang_up()


class _Connection(socketserver.BaseRequestHandler):
    is_stalled = is_log = False
    limit = None

    def handle(self):
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream,
        ):
            threading.Thread(target=self._answer, args=(upstream,), daemon=True).start()
            try:
                while (data := self.request.recv(1 << 16)) and not self.server.is_down:
                    if data.startswith((b"GET ", b"POST ")):
                        self._note(data.partition(b"\r")[0].decode())
                    upstream.sendall(data)
            finally:
                self.server.streams.discard(self)
                upstream.shutdown(socket.SHUT_RDWR)

    def _note(self, line):
        self.server.requests.append(line)
        self.is_log = "/logs/" in line
        self.limit = None
        if "/logs/stream" in line:
            self.server.streams.add(self)
        elif self.is_log and self.server.read_limits:
            self.limit = self.server.read_limits.pop(0)

    def _answer(self, upstream):
        with contextlib.suppress(OSError):
            while (data := upstream.recv(1 << 14)) and not self.server.is_down:
                self.server.log_bytes += len(data) * self.is_log
                if self.limit is not None:
                    if len(data) > self.limit:
                        self.request.sendall(data[: self.limit])
                        break
                    self.limit -= len(data)
                if not self.is_stalled:
                    self.request.sendall(data)
                if self.is_log and (speed := self.server.bytes_a_second):
                    time.sleep(len(data) / speed)
        self.hang_up()

    def hang_up(self):
        with contextlib.suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)
