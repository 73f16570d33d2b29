"""What writing a file leaves on the disk, and what a message sends to the terminal."""

import fcntl
import os
import signal
import stat
import subprocess
import sys

import pytest

from fakesent_tf.core import files, messages
from fakesent_tf.core.errors import InputError


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o440])
def test_a_replaced_file_keeps_its_permissions_and_is_private_meanwhile(tmp_path, mode):
    target = tmp_path / "out.csv"
    target.write_text("old")
    target.chmod(mode)
    os.utime(target, (0, 0))
    with files.atomic(target) as partial:
        partial.write_text("new")
        assert partial.parent.stat().st_mode & 0o077 == 0
    assert stat.S_IMODE(target.stat().st_mode) == mode and target.stat().st_mtime > 0
    assert target.read_text() == "new" and list(tmp_path.iterdir()) == [target]


def test_a_new_file_gets_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    files.write_text(tmp_path / "ours", "new")
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_the_next_write_clears_what_a_killed_one_left_but_not_a_running_one(tmp_path):
    program = (
        "import sys\nfrom fakesent_tf.core import files\n"
        "with files.atomic(sys.argv[1]) as partial:\n"
        "    partial.write_text('private rows'); print(flush=True); input()"
    )
    command = [sys.executable, "-c", program, tmp_path / "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        files.write_text(tmp_path / "b.txt", "Other.")
        assert [path.read_text() for path in tmp_path.rglob("*.csv")] == ["private rows"]
        writer.send_signal(signal.SIGKILL)
    with files.atomic(tmp_path / "c.txt") as partial:
        partial.write_text("Ours.")
        files.write_text(tmp_path / "b.txt", "Again.")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.txt", "c.txt"]


def test_a_file_is_flushed_while_open_for_writing_as_windows_needs(tmp_path, monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(fcntl.fcntl(file, fcntl.F_GETFL)))
    files.write_text(tmp_path / "a.txt", "Text.")
    assert [mode & os.O_ACCMODE for mode in modes] == [os.O_RDWR]


def test_messages_spell_out_what_would_command_a_terminal(capsys):
    name = "é\x1b]0;title\x07\r\x9b\u202e\udce9.csv"
    spelled = r"é\x1b]0;title\x07\r\x9b\u202e\udce9.csv"
    messages.say(f"{name}\n\tNext line")
    messages.warn(name)
    assert capsys.readouterr().err == f"{spelled}\n\tNext line\nWarning: {spelled}\n"
    assert str(InputError(name)) == spelled
