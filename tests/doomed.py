"""Training commands in processes of their own, which can be killed at an exact moment."""

import multiprocessing
import os
import signal
import sys
import tempfile

from samples import as_flags, skip_graph_optimizer

from fakesent_tf.cli.main import execute
from fakesent_tf.training.steps import Steps

# They fork from a process that has imported TensorFlow but not started it, which saves much time.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["fakesent_tf.training.runner"])


class Training:
    """`kill_at` is a step, or the name of a file that is about to be published."""

    def __init__(self, settings, kill_at=None, env=None):
        self._log = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        arguments = as_flags(settings), kill_at, env or {}, self._log.name
        self._process = _CONTEXT.Process(target=_train, args=arguments, daemon=True)
        self._process.start()

    def result(self):
        """The exit status, and all that it printed."""
        self._process.join(200)
        self._process.kill()
        with self._log:
            return self._process.exitcode, self._log.read()


def _train(flags, kill_at, env, log):
    def dying(function, moment_of):
        def wrapper(*arguments):
            if moment_of(*arguments) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments)

        return wrapper

    os.environ.update(env)
    skip_graph_optimizer()  # As in the runs that this one must equal.
    sys.stdout = sys.stderr = open(log, "w", buffering=1)  # noqa: SIM115
    os.replace = dying(os.replace, lambda source, target: os.path.basename(target))
    Steps.train = dying(Steps.train, lambda self, batch, rate, step, news: step)
    sys.exit(execute(flags))
