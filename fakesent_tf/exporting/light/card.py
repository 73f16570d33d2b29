"""The README.md of a light model."""

from collections.abc import Sequence
from typing import Any

from fakesent_tf.exporting.light.agreement import Agreement
from fakesent_tf.exporting.model_card import card_around
from fakesent_tf.inference.backend import ModelInfo
from fakesent_tf.inference.light_inputs import TOKENS, file_name, mask_name
from fakesent_tf.nn.objective import LightOutput

_USAGE = """\
## Usage

```python
import fakesent_tf

model = fakesent_tf.load("PATH")  # It needs no TensorFlow.
vectors = model.encode(["A sentence.", "Another."])
```

Any runtime that has ONNX's standard operators can run `model.onnx`. Each input is int64
[batch, length], with zeros after a row's end. Each output is float32.
"""


def light_card(
    info: ModelInfo,
    inputs: Sequence[str],
    outputs: Sequence[LightOutput],
    agreement: Agreement,
    metrics: Sequence[dict[str, Any]],
) -> str:
    usage = [
        _USAGE,
        "| Input | What to give it |\n| --- | --- |",
        *(f"| `{name}` | {source} |" for name, source in _sources(inputs).items()),
        "\n| Output | Shape | What it holds |\n| --- | --- | --- |",
        *(f"| `{output.name}` | {_shape(output)} | {output.description} |" for output in outputs),
        f"\nThis is the light export of a Keras model, whose scores are below. {agreement}\n",
    ]
    return card_around(info, metrics, usage)


def _sources(inputs: Sequence[str]) -> dict[str, str]:
    masks = {mask_name(ids): f"1 for each of `{ids}`" for ids in inputs if ids.startswith(TOKENS)}
    return {name: masks.get(name) or f"The ids that `{file_name(name)}` gives" for name in inputs}


def _shape(output: LightOutput) -> str:
    return f"[{', '.join(['batch', *map(str, output.shape)])}]"
