"""Serves the viewer: as a page of its own, and as the code of the Lab plugin."""

import base64
import hashlib
import html
from string import Template

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import JupyterHandler
from tornado.web import authenticated

from ..view import assets
from .base import RESOURCE, Handler

# The files are read as the server starts. If the package is upgraded while the server runs, it must
# not serve new scripts against its old routes.
_PAGE = Template(assets.read("hosts/page.html"))
_PAGE_SCRIPT = assets.script("page.js")
_PAGE_STYLE = assets.style("runs/runs-page.css")
_LAB_PLUGIN = {
    "script": assets.script("lab.js"),
    "style": assets.style("hosts/lab.css", "restore/restore.css"),
}


def _source_hash(text: str) -> str:
    """Return the hash by which a content security policy allows one inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_PAGE_POLICY = (
    f"default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; "
    f"script-src {_source_hash(_PAGE_SCRIPT)}; style-src {_source_hash(_PAGE_STYLE)}"
)


class PageHandler(JupyterHandler):
    """Serves the standalone page, with its script and style inline."""

    auth_resource = RESOURCE

    @property
    def content_security_policy(self) -> str:
        return f"{_PAGE_POLICY}; {super().content_security_policy}"

    @authenticated
    @authorized
    async def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.finish(
            _PAGE.substitute(
                base_url=html.escape(self.base_url),
                xsrf=html.escape(self.xsrf_token.decode()),
                style=_PAGE_STYLE,
                script=_PAGE_SCRIPT,
            )
        )


class LabPluginHandler(Handler):
    """Serves the Lab plugin's script and style, which the labextension fetches."""

    @authenticated
    @authorized
    async def get(self) -> None:
        self.finish(_LAB_PLUGIN)
