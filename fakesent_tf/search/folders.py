"""The files of a folder of documents. Each is listed once, and what can't be seen is an error."""

import os
from collections import deque
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.outputs import is_run, owner_of

_Rules = list[tuple[Path, GitIgnoreSpec]]  # Each .gitignore after its folder, the outermost first.
# In _sources, Sphinx keeps a second copy of each page of a built site.
_NEVER_READ = "node_modules", "__pycache__", "__MACOSX", "_sources"
_MARKS_OF_OTHER_FOLDERS = "pyvenv.cfg", layout.SAVED_MODEL


class Listing(NamedTuple):
    """Paths within the folder, with forward slashes."""

    files: list[str]
    empty_folders: list[str]
    ignored: list[str]  # The files and folders that a .gitignore names.


def list_folder(folder: str) -> Listing:
    """Leaves out hidden files, installed packages, and our own runs, exports and indexes."""
    root, listing = Path(os.path.abspath(folder)), Listing([], [], [])
    seen = set(root.resolve().parents)  # A link that leads upwards would go in a circle.
    direct = [(root, _outer_rules(root))]
    linked: deque[tuple[Path, _Rules]] = deque()  # These go last, so a file keeps its own name.
    while direct or linked:
        path, rules = direct.pop() if direct else linked.popleft()
        name = path.relative_to(root).as_posix()
        try:
            real = path.resolve(strict=True)
            if real in seen:
                continue
            seen.add(real)
            if path.is_file() and not owner_of(path):
                listing.files.append(name)
            elif path.is_dir() and (path == root or not _is_not_the_users(path)):
                rules, inner = rules + _rules_in(path), sorted(path.iterdir())
                if not inner:
                    listing.empty_folders.append(name)
                for entry in inner:
                    if entry.name.startswith((".", "~$")) or entry.name in _NEVER_READ:
                        continue
                    if _is_ignored(entry, rules):
                        listing.ignored.append(entry.relative_to(root).as_posix())
                    else:
                        (linked if entry.is_symlink() else direct).append((entry, rules))
        except (OSError, RuntimeError) as error:  # The second is for links that form a loop.
            is_dangling = os.path.islink(path) and not os.path.exists(path)
            cause = "it is a link that leads nowhere" if is_dangling else error
            raise InputError(
                f"Can't read {Path(folder, name)}: {getattr(cause, 'strerror', cause)}. Mend or "
                "remove it, or name it in a .gitignore file to leave it out."
            ) from error
    listing.files.sort()
    return listing


def _is_not_the_users(folder: Path) -> bool:
    return is_run(folder) or any((folder / name).exists() for name in _MARKS_OF_OTHER_FOLDERS)


def _rules_in(folder: Path) -> _Rules:
    if not (file := folder / ".gitignore").is_file():
        return []
    lines = file.read_text("utf-8-sig", "surrogateescape").splitlines()
    try:
        return [(folder, GitIgnoreSpec.from_lines(lines))]
    except ValueError as error:
        raise InputError(f"Can't read {file} ({error}). Mend that line, or remove it.") from error


def _outer_rules(root: Path) -> _Rules:
    """Those of its repository. A built site is often ignored itself, and is then read whole."""
    rules: _Rules = []
    for folder in root, *root.parents:
        if folder != root:
            rules = _rules_in(folder) + rules
        if os.path.exists(folder / ".git"):
            return [] if _is_ignored(root, rules) else rules
    return []


def _is_ignored(path: Path, rules: _Rules) -> bool:
    for folder, patterns in reversed(rules):
        name = path.relative_to(folder).as_posix() + ("/" if os.path.isdir(path) else "")
        if (is_ignored := patterns.check_file(name).include) is not None:
            return is_ignored
    return False
