"""A publisher on loopback, and the forms in which publishers pack their files."""

import io
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    """/NAME is the file; /cut/NAME, /unsized/NAME and /silent/NAME misbehave.

    Each request first takes the next entry of `server.script`, if there is one: a status, a status with
    headers, "drop" for no reply, or a manner such as "cut".
    """

    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.headers_seen.append(self.headers)
        manner, _, name = self.path[1:].partition("/")
        if manner not in ("cut", "unsized", "silent"):
            manner, name = "", self.path[1:]
        manner = self.server.script.pop(0) if self.server.script else manner
        if isinstance(manner, int | tuple):
            self._reply(*(manner if isinstance(manner, tuple) else (manner, {})))
        elif manner == "silent":
            self.server.closing.wait()
        elif (body := self.server.files.get(name)) is None:
            self.send_error(404)
        elif manner != "drop":
            self.server.before_answer()
            self._send_file(body, manner)

    def do_CONNECT(self):
        """As a proxy that wants a password."""
        self.send_error(407)

    def _send_file(self, body, manner):
        status, headers, size = 200, dict(self.server.extra_headers), len(body)
        if self.server.takes_ranges and (asked := self.headers["Range"]):
            start = int(asked.removeprefix("bytes=").removesuffix("-"))
            if start >= size:
                return self._reply(416, {"Content-Range": f"bytes */{size}"})
            body = body[start : start + 1000] if manner == "short range" else body[start:]
            status, headers["Content-Range"] = 206, f"bytes {start}-{start + len(body) - 1}/{size}"
        if "unsized" not in manner:
            headers["Content-Length"] = len(body)
        self._reply(status, headers)
        return self.wfile.write(body[: size // 2] if "cut" in manner else body)

    def _reply(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def loopback_server(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.files, server.requests, server.closing = {}, [], threading.Event()
        server.script, server.headers_seen, server.extra_headers, server.takes_ranges = [], [], {}, False
        server.before_answer = lambda: None
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
