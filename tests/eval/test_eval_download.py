import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from absl import flags

from fakesent_tf.cli import download as command
from fakesent_tf.core.errors import FakesentError
from fakesent_tf.eval.tasks import sources

CONTENT = b"hello\n"
HASH = "ce013625030ba8dba906f756967f9e9ca394464a"  # From `git hash-object`.


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.replies.pop(0)
        self.send_response(reply if isinstance(reply, int) else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT if isinstance(reply, int) else reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch(server, folder, replies, names=("a",)):
    server.replies = list(replies)
    url = f"http://127.0.0.1:{server.server_port}/"
    sources.download(folder, [sources.Source(f"task/{name}", HASH, url) for name in names])


def saved(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_errors_cuts_and_corruption_are_retried(server, tmp_path):
    fetch(server, tmp_path, [503, b"hel", b"jello\n", 200])
    assert saved(tmp_path) == {"a": CONTENT}


def test_only_damaged_files_are_fetched_again(server, tmp_path):
    fetch(server, tmp_path, [200, 200], "ab")
    (tmp_path / "task/b").write_bytes(b"")
    fetch(server, tmp_path, [200, 200], "ab")
    assert server.replies == [200]
    assert saved(tmp_path) == {"a": CONTENT, "b": CONTENT}


@pytest.mark.parametrize(("replies", "message"), [([b"jello\n"] * 4, "hash"), ([404] * 4, "404")])
def test_a_failure_leaves_no_part_of_its_file_and_spares_the_rest(
    server, tmp_path, replies, message
):
    with pytest.raises(FakesentError, match=message):
        fetch(server, tmp_path, [*replies, 200], "ab")
    assert saved(tmp_path) == {"b": CONTENT}


def test_the_command_fills_the_folder(server, tmp_path, monkeypatch):
    server.replies = [200]
    source = sources.Source("task/a", HASH, f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(sources, "manifest", lambda: [source])
    values = flags.FlagValues()
    command.define(values)
    values(["download", f"--data_dir={tmp_path}/new"])
    command.run(values)
    assert (tmp_path / "new/task/a").read_bytes() == CONTENT


def test_the_manifest_pins_every_file():
    rows = sources.manifest()
    assert len({source.path for source in rows}) == len(rows) > 30
    assert all(len(s.git_blob_sha1) == 40 and s.url.startswith("https://") for s in rows)
