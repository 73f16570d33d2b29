"""Replacing a light model: a kill at any moment, readers meanwhile, and a user's files."""

import itertools
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import output_of, python

from fakesent_tf.core.storage import light_folder

OLD = {"model.onnx": b"old graph", "tokenizer.json": b"old", "word_tokenizer.json": b"old words"}
NEW = {"model.onnx": b"new graph", "tokenizer.json": b"new"}
# For each folder in turn, a child is killed one change to the disk later, until one finishes.
KILLED_LATER_EACH_TIME = f"""if True:
    import itertools, os, pathlib, shutil, signal, sys
    import filelock
    from fakesent_tf.core.storage import light_folder

    def count(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(changes) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    start = pathlib.Path(sys.argv[1])
    for moment in itertools.count():
        folder = shutil.copytree(start, start.parent / str(moment) / "light")
        if not os.fork():
            changes = itertools.count()
            sys.addaudithook(count)
            light_folder.write(folder, light_folder.sealed({{}}, {NEW}), {NEW}, "A card.")
            os._exit(0)
        if not os.WIFSIGNALED(os.wait()[1]):
            break
"""


def write(folder, contents):
    light_folder.write(folder, light_folder.sealed({}, contents), contents, "A card.")


def visible(folder):
    return {path.name for path in folder.glob("[!.]*")}


@pytest.mark.skipif(sys.platform == "win32", reason="It forks.")
def test_a_kill_at_any_moment_leaves_a_whole_model_and_the_users_files(tmp_path):
    write(start := tmp_path / "start", OLD)
    (start / "notes.txt").write_text("Mine.")
    output_of(python("-c", KILLED_LATER_EACH_TIME, start))
    folders = sorted(tmp_path.glob("*/light"), key=lambda path: int(path.parent.name))
    found = [light_folder.read(folder)[1] for folder in folders]
    assert [contents for contents, _ in itertools.groupby(found)] == [OLD, NEW]
    for folder, contents in zip(folders, found, strict=True):
        if (folder / "config.json").exists():  # Other runtimes must never find a mixture.
            assert {name: (folder / name).read_bytes() for name in contents} == contents
        removed = shutil.copytree(folder, folder.with_name("removed"))
        light_folder.remove(removed)
        assert "notes.txt" in visible(removed) and not light_folder.is_meant_as_light(removed)
        write(folder, OLD)
        assert light_folder.read(folder)[1] == OLD and (folder / "notes.txt").read_text() == "Mine."
        assert visible(folder) == {*OLD, "config.json", "README.md", "notes.txt"}


def test_the_folder_stays_in_place_and_its_files_keep_their_permissions(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "config.json").chmod(0o600)
    before = os.stat(tmp_path)
    write(tmp_path, NEW)
    assert os.path.samestat(before, os.stat(tmp_path))
    assert (tmp_path / "config.json").stat().st_mode & 0o777 == 0o600
    assert visible(tmp_path) == {*NEW, "config.json", "README.md"}


def test_a_reader_gets_a_whole_model_while_two_exports_replace_it(tmp_path):
    write(tmp_path, OLD)
    with ThreadPoolExecutor(2) as threads:
        writes = [threads.submit(write, tmp_path, contents) for contents in [NEW, OLD] * 5]
        while not all(future.done() for future in writes):
            assert light_folder.read(tmp_path)[1] in (OLD, NEW)
    assert [future.exception() for future in writes] == [None] * 10
