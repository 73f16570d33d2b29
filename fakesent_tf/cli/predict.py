"""Print each text's likeliest label, a tab, its probability, a tab, and the text."""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.support.messages import one_line


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    chunks = options.input_chunks(values)
    with options.load_model(values) as model:
        classes = model.classes
        for chunk in chunks:
            for chances, text in zip(model.predict_proba(chunk), chunk, strict=True):
                print(prediction(str(classes[chances.argmax()]), chances.max(), text))


def prediction(label: str, probability: float, text: str) -> str:
    return f"{one_line(label)}\t{probability:.6f}\t{one_line(text)}"
