"""Plays a notebook's page against a real server, with no browser.

It loads, runs, restores and saves by the requests that our page and JupyterLab make.
"""

import copy
import json
import os
import uuid
import weakref

import websocket

from . import wait_until

NOTEBOOK_API = "consolelog/api/v1/notebook"


class FileChanged(Exception):
    """JupyterLab would show its "File Changed" dialog."""


def gated(name):
    """Source that prints a line, waits until the test creates a file, and prints another."""
    wait = f"while not os.path.exists('end-{name}'): time.sleep(0.02)"
    return f"import os, time\nprint('{name} began', flush=True)\n{wait}\nprint('{name} ended')"


def text_of(cell):
    return "".join("".join(each.get("text", "")) for each in cell["outputs"])


class ScriptedPage:
    def __init__(self, server, path, *, autosave=True, timing=False, kernel=None):
        """With no `kernel` named, it is the default one, and recording is turned on in it."""
        self.server, self.path = server, path
        self.settings = {"autosave": autosave, "timing": timing}
        session = {
            "path": path,
            "type": "notebook",
            "name": os.path.basename(path),
            "kernel": {"name": kernel or "python3"},
        }
        self.kernel = self._post("api/sessions", session)["kernel"]["id"]
        self.socket = None
        self.connect()
        self.load()
        if not kernel:
            self.send_request("%consolelog on", None)

    def connect(self):
        url = f"ws://127.0.0.1:{self.server.port}/api/kernels/{self.kernel}/channels"
        url += f"?session_id={uuid.uuid4()}&token={self.server.token}"
        if not self.socket:
            self.socket = websocket.create_connection(url, timeout=60)
            weakref.finalize(self, self.socket.shutdown)

    def disconnect(self):
        """As closing the tab does, or a sleep once the server has noticed it."""
        if self.socket:
            self.socket.close(timeout=0)
            self.socket.shutdown()
            self.socket = None

    def load(self):
        model = self._get(content=1)
        self.content, self.version = model["content"], _version_of(model)
        self._restored = {}
        self.saved_while_away = self.report("loaded")["saved_while_away"]

    def cell(self, cell_id):
        return next(each for each in self.content["cells"] if each["id"] == cell_id)

    def run(self, *cell_ids):
        for cell in map(self.cell, cell_ids):
            cell.update(outputs=[], execution_count=None)
            self._restored.pop(cell["id"], None)
            request = self.send_request(cell["source"], cell["id"])
            report = {"cell": cell["id"], "request": request, "source": cell["source"]}
            self._post(f"{NOTEBOOK_API}/notes", self._body(reports=[report | {"state": "queued"}]))
        return request

    def wait_for(self, text):
        while text not in json.loads(self.socket.recv())["content"].get("text", ""):
            pass

    def answer(self, value):
        """Answer the kernel's next prompt."""
        while (prompt := json.loads(self.socket.recv()))["channel"] != "stdin":
            pass
        self._send("stdin", "input_reply", {"value": value}, parent_header=prompt["header"])

    def restore(self, **abilities):
        cells = [
            {"id": each["id"], "source": each["source"], "count": each["execution_count"]}
            | {"is_empty": not each["outputs"], "outputs": each["outputs"], **abilities}
            for each in self.content["cells"]
            if each["cell_type"] == "code"
        ]
        answer = self._post(f"{NOTEBOOK_API}/review", self._body(cells=cells, file=self.version))
        for decision in answer["cells"]:
            has_ended = decision["state"] != "running"
            if decision["action"] == "restore":
                outputs = [each["output"] for each in decision["patch"]["outputs"]]
                count = decision["count"] if has_ended else None
                self.cell(decision["id"]).update(outputs=outputs, execution_count=count)
            if decision["action"] in ("restore", "keep"):
                state = "saved" if has_ended else "partly saved"
                self._restored[decision["id"]] = {"request": decision["request"], "state": state}
        return answer

    def save(self, *, outputs_only=False, before_report=lambda: None, **abilities):
        on_disk = _version_of(self._get(content=0))
        written_hash = self.restore(**abilities)["written_hash"]
        if on_disk["hash"] not in (self.version["hash"], written_hash):
            raise FileChanged
        model = {"type": "notebook", "format": "json", "content": copy.deepcopy(self.content)}
        self.server.http.put(f"api/contents/{self.path}", json=model).raise_for_status()
        previous, self.version = self.version, _version_of(self._get(content=0))
        reports = [{"cell": cell, **report} for cell, report in self._restored.items()]
        before_report()
        self.report("saved", reports, previous=previous, outputs_only=outputs_only)

    def report(self, event, reports=(), **fields):
        file = {"event": event, **self.version, **self.settings, **fields}
        return self._post(f"{NOTEBOOK_API}/notes", self._body(reports=list(reports), file=file))

    def wait_until_no_client(self):
        def connections():
            return self.server.http.get(f"api/kernels/{self.kernel}").json()["connections"]

        wait_until(lambda: connections() == 0, what="the kernel to have no client")

    def send_request(self, code, cell_id):
        content = {"code": code, "silent": False, "store_history": bool(cell_id)}
        content |= {"allow_stdin": True}
        return self._send("shell", "execute_request", content, metadata={"cellId": cell_id})

    def _send(self, channel, msg_type, content, **parts):
        header = {
            "msg_id": uuid.uuid4().hex,
            "msg_type": msg_type,
            "session": "s",
            "version": "5.3",
        }
        message = {"header": header, "parent_header": {}, "metadata": {}, "content": content}
        self.socket.send(json.dumps(message | parts | {"channel": channel}))
        return header["msg_id"]

    def _get(self, content):
        url = f"api/contents/{self.path}?type=notebook&hash=1&content={content}"
        return self.server.http.get(url).raise_for_status().json()

    def _body(self, **fields):
        return {"path": self.path, "kernel": self.kernel, **fields}

    def _post(self, url, body):
        return self.server.http.post(url, json=body).raise_for_status().json()


def _version_of(model):
    return {"hash": model["hash"], "modified": model["last_modified"]}
