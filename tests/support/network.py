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
        self._lock = threading.Lock()
        self._sockets = []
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
        for each in [self._listener, *self._sockets]:
            each.close()

    def cut(self):
        with self._lock:
            self._is_up = False
            for each in self._sockets:
                _hang_up(each)

    def mend(self):
        self._is_up = True

    def _accept(self):
        with contextlib.suppress(OSError):
            while client := self._listener.accept()[0]:
                with self._lock:
                    if self._is_up:
                        self._connect(client)
                    else:
                        client.close()

    def _connect(self, client):
        server = socket.create_connection(self._target)
        self._sockets += [client, server]
        for pair in [(client, server), (server, client)]:
            self._copiers.append(threading.Thread(target=_copy, args=pair, daemon=True))
            self._copiers[-1].start()


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
