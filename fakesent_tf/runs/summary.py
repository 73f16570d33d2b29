"""What a finished run tells its user: scores, examples, and what to try next. Internal."""

import shlex
from pathlib import Path
from typing import Any

from fakesent_tf.config.settings import DECODER_OBJECTIVES, DETECTION_OBJECTIVES, Config
from fakesent_tf.data.corruption import corrupt_texts
from fakesent_tf.model import Model
from fakesent_tf.support.messages import duration

_EXAMPLES = 4


def summary(model: Model, metrics: dict[str, Any], run_dir: Path, program: str) -> str:
    config, heldout = model._networks[0].settings, run_dir / "heldout.txt"
    texts = heldout.read_text("utf-8").splitlines() if heldout.exists() else []
    texts = [text for text in texts if 30 <= len(text) <= 85] or [text[:85] for text in texts]
    texts = texts[:: max(1, len(texts) // _EXAMPLES)][:_EXAMPLES]
    detects, decodes = (
        config.objective in family for family in (DETECTION_OBJECTIVES, DECODER_OBJECTIVES)
    )

    def flag(name: str, path: Path) -> str:
        return f"--{name}={shlex.quote(str(path))}"

    use = f"{flag('model', run_dir)} {flag('input', heldout)}"
    lines = [
        f"Trained for {metrics['steps']:,} steps ({metrics['epochs']:.1f} epochs, "
        f"{duration(metrics['seconds'])}), and kept step {metrics['best_step']:,}.",
        *_scores(metrics),
        "",
        *(_fakes(model, config, texts) if detects else []),
        *(_neighbors(model, texts) if decodes else []),
        f"Model:      {run_dir / 'model.keras'}",
        f"SavedModel: {run_dir / metrics['export']}",
        "",
        "Try next:",
        f"  {program} search {use} --query='peace and war'",
        *[f"  {program} score {use}"] * detects,
        *[f"  {program} generate {use}"] * decodes,
        f"  {program} encode {use} --output=vectors.npy",
        f"  {program} eval {flag('model', run_dir)}",
        f"  {program} serve {flag('export_dir', run_dir / 'export')}",
    ]
    return "\n".join(lines)


def _scores(metrics: dict[str, Any]) -> list[str]:
    sentences, lines = metrics["corpus"]["validation"], []
    if "validation_accuracy" in metrics:
        accuracy = metrics["validation_accuracy"]
        lines += [f"Held-out accuracy: {accuracy:.1f}% on {sentences:,} sentences (chance is 50%)."]
    if "validation_neighbor_accuracy" in metrics:
        lines += [
            f"Held-out neighbours picked: {metrics['validation_neighbor_accuracy']:.1f}% "
            f"(chance is {metrics['validation_neighbor_chance']:.1f}%)."
        ]
    if "validation_perplexity" in metrics:
        lines += [
            f"Held-out perplexity: {metrics['validation_perplexity']:.1f}, against "
            f"{metrics['validation_perplexity_from_other_sentences']:.1f} when the decoder gets "
            "other sentences' vectors."
        ]
    return lines or ["There is no held-out score: no held-out sentence was both usable and new."]


def _fakes(model: Model, config: Config, texts: list[str]) -> list[str]:
    lines = ["Held-out sentences and fakes, with their probability of being real:"] * bool(texts)
    for real, fake in zip(texts, corrupt_texts(texts, config.objective, config.seed), strict=True):
        real_score, fake_score = model.score([real, fake])
        lines += [f"  real {real_score:.2f}  {real}", f"  fake {fake_score:.2f}  {fake}", ""]
    return lines


def _neighbors(model: Model, texts: list[str]) -> list[str]:
    lines = ["Held-out sentences, and what the decoder expects next:"] * bool(texts)
    for text, decoded in zip(texts, model.generate(texts), strict=True):
        lines += [f"  {text}", f"  -> {decoded:.120}", ""]
    return lines
