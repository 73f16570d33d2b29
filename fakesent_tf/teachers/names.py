"""Opens a teacher, or any other encoder, by what the user called it."""

from pathlib import Path

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.storage import layout, light_folder
from fakesent_tf.model import load
from fakesent_tf.teachers.hugging_face import hub_teacher
from fakesent_tf.teachers.teacher import Embed, Teacher
from fakesent_tf.teachers.tensorflow_model import saved_teacher


def open_teacher(name: str, function: Embed | None = None) -> Teacher:
    path = Path(name).expanduser()
    if function:
        return Teacher(name, getattr(function, "encode", function))
    if is_ours(path):
        return Teacher(name, load(path).encode)
    if (path / layout.SAVED_MODEL).exists():
        return saved_teacher(path)
    if not path.exists() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"There is no teacher at {name}. Name a model's folder, or its hub name.")
    return hub_teacher(name)


def is_ours(path: Path) -> bool:
    if path.is_file() or light_folder.is_light(path):
        return True
    return any((path / name).exists() for name in (layout.MODEL, layout.LOCK))
