"""What the runs of the papers' objectives do after training, and tell their user."""

from pathlib import Path
from typing import Any

from fakesent_tf.inference.words import DOUBTFUL
from fakesent_tf.model import Model
from fakesent_tf.nn.corruption import corrupt_texts
from fakesent_tf.training.outcome import Outcome, near_chance


class DetectionOutcome(Outcome):
    def finish(self, folder: Path) -> dict[str, Any]:
        scorer, findings = self.network.objective.word_scorer, self.network.findings()
        if scorer and "text_calibration" in findings:
            scorer.word_calibration.assign(findings["word_calibration"])
            scorer.text_calibration.assign(findings["text_calibration"])
        return {}

    def scores(self, metrics: dict[str, Any]) -> list[str]:
        if (accuracy := _accuracy(metrics)) is None:
            return []
        sentences = metrics.get("heldout_sentences", metrics["corpus"]["validation"])
        lines = [
            f"Held-out accuracy: {accuracy:.1f}% at telling real from fake, on {sentences:,} "
            "sentences (chance is 50%).",
            *(
                "  Rejecting scores below {threshold:.3g} keeps {real_kept}% of the real ones, and "
                "catches {fakes_caught:.0f}% of the fakes.".format(**row)
                for row in metrics.get("thresholds", [])
            ),
        ]
        if "word_recall" in metrics:
            lines.append(
                "  It doubts {word_recall:.0f}% of the wrong tokens, and {word_precision:.0f}% of "
                "those that it doubts are wrong.".format(**metrics)
            )
        return lines

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        accuracy = _accuracy(metrics)
        if accuracy is None or not near_chance(accuracy, 50, 2 * metrics["heldout_sentences"]):
            return []
        return [
            f"Detection ended at chance ({accuracy:.1f}%), so `score` means nothing. It needs "
            "well-formed sentences, and more of them or more steps."
        ]

    def examples(self, model: Model, texts: list[str]) -> list[str]:
        lines = ["Held-out sentences and fakes, with their probability of being real:"]
        config = self.network.settings
        fakes = corrupt_texts(texts, str(config.row.fakes), config.seed)
        scores = model.score(texts + fakes).reshape(2, -1)
        if config.word_scores:
            texts, fakes = _with_doubts(model, texts), _with_doubts(model, fakes)
        for real, fake, real_score, fake_score in zip(texts, fakes, *scores, strict=True):
            lines += [f"  real {real_score:.2f}  {real}", f"  fake {fake_score:.2f}  {fake}", ""]
        return lines


class ContrastiveOutcome(Outcome):
    def scores(self, metrics: dict[str, Any]) -> list[str]:
        if "validation_neighbor_accuracy" not in metrics:
            return []
        return [
            f"Held-out neighbours picked: {metrics['validation_neighbor_accuracy']:.1f}% "
            f"(chance is {metrics['validation_neighbor_chance']:.1f}%)."
        ]

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        if "validation_neighbor_accuracy" not in metrics:
            return []
        scores = metrics["validation_neighbor_accuracy"], metrics["validation_neighbor_chance"]
        if not near_chance(*scores, metrics["heldout_sentences"]):
            return []
        return [
            f"Picking neighbours ended at chance ({scores[0]:.1f}%), as it does on text with no "
            "order. Use running text, or --objective=distill."
        ]


class JointOutcome(DetectionOutcome):
    def scores(self, metrics: dict[str, Any]) -> list[str]:
        return [*ContrastiveOutcome(self.network).scores(metrics), *super().scores(metrics)]

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        return [*ContrastiveOutcome(self.network).at_chance(metrics), *super().at_chance(metrics)]


class DecoderOutcome(Outcome):
    def scores(self, metrics: dict[str, Any]) -> list[str]:
        return [
            f"Held-out perplexity: {metrics['validation_perplexity']:.1f}, against "
            f"{metrics['validation_perplexity_from_other_sentences']:.1f} when the decoder gets "
            "other sentences' vectors."
        ]

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        control = metrics["validation_perplexity_from_other_sentences"]
        if metrics["validation_perplexity"] <= 0.99 * control:
            return []
        return [
            "Decoding ended at chance: another sentence's vector predicts a neighbour as well, as "
            "it does on text with no order. Use running text or more steps, or --objective=distill."
        ]

    def examples(self, model: Model, texts: list[str]) -> list[str]:
        lines = ["Held-out sentences, and what the decoder expects next:"]
        for text, decoded in zip(texts, model.generate(texts), strict=True):
            lines += [f"  {text}", f"  -> {decoded:.120}", ""]
        return lines


def _accuracy(metrics: dict[str, Any]) -> float | None:
    """Of whichever gives `score`: the word scorer, or else the head."""
    return metrics.get("score_accuracy", metrics.get("validation_accuracy"))


def _with_doubts(model: Model, texts: list[str]) -> list[str]:
    lines = []
    for text, words in zip(texts, model.score_words(texts), strict=True):
        doubtful = " ".join(word.text for word in words if word.score < DOUBTFUL)
        lines.append(f"{text}  (doubtful: {doubtful})" if doubtful else text)
    return lines
