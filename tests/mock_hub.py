"""Enough of the Hugging Face hub to fetch from, on loopback."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.latest, self.requests = {}, {}, []
        self.refusal = None  # A pattern of paths, and the status and the error code that they get.
        self.silent, self.closing = False, threading.Event()

    def publish(self, name, folder):
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        self.latest[name] = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[self.latest[name]] = files
        return name

    @property
    def downloads(self):
        found = (re.fullmatch(r"GET .*/resolve/\w+/(.*)", request) for request in self.requests)
        return {match[1] for match in found if match}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(f"{self.command} {self.path}")
        if hub.silent:
            return hub.closing.wait()
        if hub.refusal and re.search(hub.refusal[0], self.path):
            return self.answer(hub.refusal[1], {"X-Error-Code": hub.refusal[2]})
        parts = re.match(r"(?:/api/models)?/([^/]+/[^/?]+)(?:/\w+/(\w+)/?(.*))?", self.path)
        name, revision, file = parts.groups() if parts else (None, None, None)
        if name not in hub.latest:
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        commit = revision if revision in hub.commits else hub.latest[name]
        files = hub.commits[commit]
        if not file:
            listing = {"id": name, "sha": commit, "siblings": [{"rfilename": n} for n in files]}
            return self.answer(200, {}, json.dumps(listing).encode())
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(files[file]).hexdigest()}
        return self.answer(200, headers, files[file])

    do_HEAD = do_CONNECT = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch, folder):
    """Points the hub's client at a new hub, with empty caches in `folder`."""
    import huggingface_hub
    from huggingface_hub import constants

    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub-cache"))
        monkeypatch.setenv("FAKESENT_CACHE", str(folder / "own-cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.close_session()  # A session reads the proxy's settings once.
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()
            huggingface_hub.close_session()
