"""What a finished run tells its user: scores, examples, and what to try next. Internal."""

import shlex
from pathlib import Path
from typing import Any

from fakesent_tf.data.corruption import corrupt_texts
from fakesent_tf.model import Model, ensemble_of
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support.messages import duration, program

_EXAMPLES = 4
_NO_SCORE = "There is no held-out score: no held-out sentence was both usable and new."


def summary(model: Model, metrics: dict[str, Any], folder: RunFolder) -> str:
    ensemble, heldout = ensemble_of(model), folder.heldout
    ensemble.is_short_lived = True
    config, objective = ensemble.networks[0].settings, ensemble.networks[0].objective
    texts = heldout.read_text("utf-8").splitlines() if heldout.exists() else []
    texts = [text for text in texts if 30 <= len(text) <= 85] or [text[:85] for text in texts]
    texts = texts[:: max(1, len(texts) // _EXAMPLES)][:_EXAMPLES]
    validated = metrics["validation_loss"] is not None
    verbs = config.row.gives

    def flag(name: str, path: Path) -> str:
        return f"--{name}={shlex.quote(str(path))}"

    use = f"{flag('model', folder.path)} {flag('input', heldout)}"
    commands = [
        f"search {use} --query='peace and war'",
        *(f"{verb} {use}" for verb in verbs),
        f"encode {use} --output=vectors.npy",
        f"eval {flag('model', folder.path)}",
        f"serve {flag('export_dir', folder.exports)}",
    ]
    lines = [
        f"Trained for {metrics['steps']:,} steps ({metrics['epochs']:.1f} epochs, "
        f"{duration(metrics['seconds'])}), and kept step {metrics['best_step']:,}.",
        *(objective.account(metrics) if validated else [_NO_SCORE]),
        "",
        *(_fakes(model, config.row.fakes, config.seed, texts) if config.row.fakes else []),
        *(_predictions(model, texts) if "predict" in verbs else []),
        *(_neighbors(model, texts) if "generate" in verbs else []),
        f"Model:      {folder.model}",
        f"SavedModel: {folder.path / metrics['export']}",
        "",
        "Try next:",
        *(f"  {program()} {command}" for command in commands),
    ]
    return "\n".join(lines)


def _fakes(model: Model, edit: str, seed: int, texts: list[str]) -> list[str]:
    lines = ["Held-out sentences and fakes, with their probability of being real:"] * bool(texts)
    for real, fake in zip(texts, corrupt_texts(texts, edit, seed), strict=True):
        real_score, fake_score = model.score([real, fake])
        lines += [f"  real {real_score:.2f}  {real}", f"  fake {fake_score:.2f}  {fake}", ""]
    return lines


def _predictions(model: Model, texts: list[str]) -> list[str]:
    rows = zip(model.predict(texts), model.predict_proba(texts).max(axis=1), texts, strict=True)
    lines = [f"  {label}  {chance:.2f}  {text}" for label, chance, text in rows]
    return ["Validation rows, with their predicted labels and probabilities:", *lines, ""]


def _neighbors(model: Model, texts: list[str]) -> list[str]:
    lines = ["Held-out sentences, and what the decoder expects next:"] * bool(texts)
    for text, decoded in zip(texts, model.generate(texts), strict=True):
        lines += [f"  {text}", f"  -> {decoded:.120}", ""]
    return lines
