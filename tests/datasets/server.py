"""A publisher on loopback, and the forms in which publishers pack their files."""

import io
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    """/NAME is the file; /cut/NAME, /unsized/NAME and /silent/NAME misbehave."""

    def do_GET(self):
        self.server.requests.append(self.path)
        manner, _, name = self.path[1:].rpartition("/")
        if manner == "silent":
            self.server.closing.wait()
        elif (body := self.server.files.get(name)) is None:
            self.send_error(404)
        else:
            self.server.before_answer()
            self.send_response(200)
            if manner != "unsized":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if manner == "cut" else body)

    def log_message(self, *_):
        pass


@contextmanager
def loopback_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests, server.closing = {}, [], threading.Event()
        server.before_answer = lambda: None
        server.url = f"http://127.0.0.1:{server.server_port}"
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
