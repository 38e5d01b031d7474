"""A loopback relay that a test can cut, since a browser's offline switch may spare WebSockets."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._is_up = True
        self._keeps_callers_waiting = False
        self._waiting = []
        self._lock = threading.Lock()
        self._sockets = []
        self._dropped = set()
        self._unanswered = set()
        self._clients = set()
        self._websockets = set()
        self._copiers = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self.cut()
        _hang_up(self._listener)
        for thread in [self._acceptor, *self._copiers]:
            thread.join()
        for each in [self._listener, *self._sockets, *self._waiting]:
            each.close()

    def cut(self, *, keep_callers_waiting=False):
        """New connections are refused, unless they are kept waiting until it is mended."""
        with self._lock:
            self._is_up, self._keeps_callers_waiting = False, keep_callers_waiting
            for each in self._sockets:
                _hang_up(each)

    def drop(self):
        """As when a laptop sleeps: what is sent is lost, and neither end is told."""
        with self._lock:
            self._is_up = False
            self._dropped.update(self._sockets)

    def mend(self, *, target_port=None):
        """A server that has been restarted may have another port."""
        with self._lock:
            self._target = ("127.0.0.1", target_port or self._target[1])
            self._is_up, self._keeps_callers_waiting = True, False
            while self._waiting:
                self._connect(self._waiting.pop(0))
            # A browser gives up its requests on waking. Six that hung would hold up all others.
            requests = (self._dropped & self._clients) - self._websockets
            for client in self._unanswered | requests:
                _hang_up(client)

    def _accept(self):
        with contextlib.suppress(OSError):
            while client := self._listener.accept()[0]:
                with self._lock:
                    if self._is_up:
                        self._connect(client)
                    elif self._keeps_callers_waiting:
                        self._waiting.append(client)
                    else:
                        client.close()

    def _connect(self, client):
        server = socket.create_connection(self._target)
        self._sockets += [client, server]
        self._clients.add(client)
        for pair in [(client, server), (server, client)]:
            self._copiers.append(threading.Thread(target=self._copy, args=pair, daemon=True))
            self._copiers[-1].start()

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if data.startswith(b"HTTP/1.1 101 "):
                    self._websockets.add(sink)
                if source not in self._dropped:
                    sink.sendall(data)
                elif source in self._clients:
                    self._refuse(source)
        if source not in self._dropped:
            _hang_up(sink)

    def _refuse(self, client):
        """A client learns of a drop only by sending, and only once the network is back."""
        with self._lock:
            self._unanswered.add(client)
            if self._is_up:
                _hang_up(client)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
