"""What a finished run tells its user: warnings, scores, examples, and what to try next."""

import shlex
from pathlib import Path
from typing import Any

from fakesent_tf.core.messages import duration, program, warn
from fakesent_tf.core.settings import Config
from fakesent_tf.core.storage.light_folder import is_light
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.model import Model, keras_backend
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.network import Network
from fakesent_tf.training.outcome import outcome_of

_EXAMPLES, _QUERY_WORDS = 4, 5
_NO_SCORE = "There is no held-out score: no held-out sentence was both usable and new."


def warn_of_shortfalls(network: Network, metrics: dict[str, Any], record: dict[str, Any]) -> None:
    steps, planned = metrics["steps"], record.get("planned_steps", 0)
    if metrics["out_of_time"] and steps < planned:
        warn(
            f"--max_minutes ended training after {steps:,} of the {planned:,} steps that this "
            "corpus is due, so the model is weaker than it could be. Leave that flag out, in a "
            "new run, for the full quality."
        )
    if steps and metrics["validation_loss"] is not None:
        for warning in outcome_of(network).at_chance(metrics):
            warn(warning)


def report(model: Model, metrics: dict[str, Any], folder: RunFolder) -> str:
    [network] = keras_backend(model, "train").networks
    outcome, texts = outcome_of(network), _some_heldout(folder)
    lines = [
        f"Trained for {metrics['steps']:,} steps ({metrics['epochs']:.1f} epochs, "
        f"{duration(metrics['seconds'])}), and kept step {metrics['best_step']:,}.",
        *([_NO_SCORE] if metrics["validation_loss"] is None else outcome.scores(metrics)),
        "",
    ]
    if texts:
        lines += outcome.examples(Model(KerasBackend([network], short_lived=True)), texts)
    lines += [f"Model:      {folder.model}", f"SavedModel: {folder.path / metrics['export']}"]
    if is_light(folder.light):
        lines.append(f"Light:      {folder.light}")
    commands = _next_commands(folder, network.settings, texts, "pairs" in metrics)
    return "\n".join([*lines, "", "Try next:", *(f"  {program()} {line}" for line in commands)])


def _some_heldout(folder: RunFolder) -> list[str]:
    """A few held-out sentences that each fit on a line."""
    texts = folder.heldout.read_text("utf-8").splitlines() if folder.heldout.exists() else []
    texts = [text for text in texts if 30 <= len(text) <= 85] or [text[:85] for text in texts]
    return texts[:: max(1, len(texts) // _EXAMPLES)][:_EXAMPLES]


def _next_commands(
    folder: RunFolder, config: Config, texts: list[str], has_documents: bool
) -> list[str]:
    def flag(name: str, value: object) -> str:
        return f"--{name}={shlex.quote(str(value))}"

    has_light = is_light(folder.light)
    model = flag("model", folder.light if has_light else folder.path)
    use = f"{model} {flag('input', folder.heldout)}"
    query = flag("query", " ".join(texts[0].split()[:_QUERY_WORDS]) if texts else "any words")
    commands = [f"{verb} {use}" for verb in config.row.gives]
    serve = f"serve {model if has_light else flag('export_dir', folder.exports)}"
    if "predict" in config.row.gives:
        return [*commands, serve]
    if has_documents and len(config.corpus) == 1 and Path(config.corpus[0]).exists():
        names = "id_column", "text_column", "format", "encoding", "delimiter", "header_row"
        reading = [
            flag(name, value)
            for name in names
            if (value := getattr(config, name)) != getattr(Config, name)
        ]
        index = [model, flag("input", config.corpus[0]), *reading, "--output=index"]
        commands += f"index {' '.join(index)}", f"search --index=index {query}"
    else:
        commands.append(f"search {use} {query}")
    evaluate = f"eval {flag('model', folder.path)}"  # Its controls need the Keras model.
    return [*commands, f"encode {use} --output=vectors.npy", evaluate, serve]
