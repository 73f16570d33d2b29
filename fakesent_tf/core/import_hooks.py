"""Acts when a slow library is imported, so that this package needn't import it.

Keras finds a saved class only in its registry, and imports no module that a file names. So
`load_model` needs our layers registered by `import fakesent_tf`, and `--help` runs that same import
and mustn't wait seconds for Keras. Python has no plainer way to act on a later import.
"""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

_SAVED_CLASSES = {
    "CombinedEncoder": "fakesent_tf.nn.combined",
    "Network": "fakesent_tf.nn.network",
    "SentenceEncoder": "fakesent_tf.nn.encoder",
    "StudentEncoder": "fakesent_tf.nn.student",
}


class AroundImport(importlib.abc.MetaPathFinder):
    """Runs the first import of the module `name` inside `context(module)`."""

    def __init__(self, name: str, context: Callable[[Any], AbstractContextManager[None]]) -> None:
        self._name, self._context, self._searching = name, context, False

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_inside(module: Any) -> None:
                with self._context(module):
                    execute(module)

            loader.exec_module = execute_inside
        return spec


def register_with_keras() -> None:
    """Lets `keras.saving.load_model` find our layers, whichever package is imported first."""

    @contextmanager
    def then_register(keras: Any) -> Iterator[None]:
        yield
        _register(keras)

    if "keras" in sys.modules:
        _register(sys.modules["keras"])
    else:
        AroundImport("keras", then_register).install()


def _register(keras: Any) -> None:
    # TensorFlow may be only half imported now, so these are stand-ins for the real classes.
    def from_config(stand_in: type, config: dict[str, Any]) -> Any:
        importlib.import_module(_SAVED_CLASSES[stand_in.__name__])
        return registry[f"fakesent_tf>{stand_in.__name__}"].from_config(config)

    registry = keras.saving.get_custom_objects()
    for name in _SAVED_CLASSES:
        stand_in = type(name, (keras.Layer,), {"from_config": classmethod(from_config)})
        registry.setdefault(f"fakesent_tf>{name}", stand_in)
