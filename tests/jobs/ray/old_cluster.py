"""A stand-in for an old release's dashboard, so that CI needs no old Ray. The test plays the job.

`test_ray_releases.py` holds the same behaviour to the real releases.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_BLOCK = 1 << 16


class OldCluster(ThreadingHTTPServer):
    """Release 1.9.2 has no Log API. Release 2.9.3 frames its answers with status bytes."""

    def __init__(self, release, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.release = release
        self.submissions = {}
        self.headers_seen = []
        self.status, self.message, self.log = "RUNNING", None, b""
        self.log_is_readable = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up in mid-answer by design."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        cluster, url = self.server, urlsplit(self.path)
        cluster.headers_seen.append(self.headers)
        is_first_release = cluster.release == "1.9.2"
        match url.path.split("/")[2:]:
            case ["version"]:
                version = "0" if is_first_release else "4"
                self._send({"version": version, "ray_version": cluster.release})
            case ["jobs", job_id, *_] if job_id not in cluster.submissions:
                self._send(f"Job {job_id} does not exist".encode(), 404)
            case ["jobs", job_id]:
                more = {"submission_id": job_id, "start_time": 1, "driver_node_id": "node"}
                info = {"status": cluster.status, "message": cluster.message}
                self._send(info if is_first_release else info | more)
            case ["jobs", _, "logs"] if cluster.log_is_readable:
                self._send({"logs": cluster.log.decode()})
            case ["jobs", _, "logs"]:
                self._send(b"Traceback:\n  ...\nUnicodeDecodeError: invalid start byte", 500)
            case ["v0", "logs", _] if not is_first_release:
                self._send_frames(dict(parse_qsl(url.query)))
            case _:
                self._send(b"404: Not Found", 404)

    def do_POST(self):
        cluster = self.server
        if self.path.endswith("/stop"):
            cluster.status = "STOPPED"
            return self._send({"stopped": True})
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        id_key = "job_id" if cluster.release == "1.9.2" else "submission_id"
        if body.keys() - {id_key, "entrypoint", "runtime_env", "metadata"}:
            return self._send(b"Traceback:\n  ...\nTypeError: unexpected keyword argument", 400)
        cluster.submissions[body[id_key]] = body
        return self._send({id_key: body[id_key]})

    def _send_frames(self, query):
        is_named = "submission_id" in query or query["filename"].startswith("job-driver-")
        if not (is_named and self.server.log_is_readable):
            return self._send(b"0Closing HTTP stream due to internal server error.\nNo such file")
        log = self.server.log
        if (count := int(query["lines"])) > 0:
            log = b"".join(log.splitlines(keepends=True)[-count:])
        return self._send(b"".join(b"1" + log[i : i + _BLOCK] for i in range(0, len(log), _BLOCK)))

    def _send(self, body, code=200):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
