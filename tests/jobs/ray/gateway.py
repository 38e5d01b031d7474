"""An HTTP proxy on loopback, as an ingress or a company puts before a cluster."""

import contextlib
import ssl
import subprocess
import threading
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


def self_signed(folder):
    """A server's context. Its certificate is the folder's cert.pem."""
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", *request.split(), *names]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return tls


class Gateway(ThreadingHTTPServer):
    """Whatever host a request names, it goes to this cluster."""

    def __init__(self, cluster, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.cluster = cluster
        self.requests = []
        self.wants = None  # The Authorization header that every request must have.
        self.passes_on = None  # What Ray then gets in that header's place, if anything.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        gateway = self.server
        gateway.requests.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if wanted := gateway.wants:
            if headers.pop("authorization", None) != wanted:
                self.send_response(401)
                self.send_header("WWW-Authenticate", wanted.split()[0])
                return self.end_headers()
            if gateway.passes_on:
                headers["authorization"] = gateway.passes_on
        route = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        with (
            contextlib.suppress(OSError, HTTPException),
            contextlib.closing(HTTPConnection("127.0.0.1", gateway.cluster.port)) as upstream,
        ):
            upstream.request(self.command, route, body, headers)
            with upstream.getresponse() as answer:
                self.send_response(answer.status)
                self.end_headers()
                while data := answer.read1():
                    self.wfile.write(data)
        return None

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
