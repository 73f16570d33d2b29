"""Draws the docs' pictures of quality against speed, from the figures in benchmarks/scores.

python -m benchmarks.quality.plot
"""

import json

import matplotlib
from matplotlib.figure import Figure

from benchmarks.machine import MAIN
from benchmarks.speed.light import KERAS, LIGHT, MODEL2VEC, TEACHERS


def recorded(name):
    return json.loads((MAIN.parent / "benchmarks/scores" / name).read_bytes())


def draw(name, points, ours, xlabel, ylabel, offsets):
    """`points` has each contender's speed and score. `offsets` moves labels that would overlap."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for label, point in points.items():
        axes.plot(*point, "o", color="C0" if label.startswith(ours) else "grey")
        offset = next((xy for start, xy in offsets.items() if label.startswith(start)), (7, -3))
        axes.annotate(label, point, xytext=offset, textcoords="offset points")
    axes.set(xscale="log", xlabel=xlabel, ylabel=ylabel)
    axes.set_xlim(right=4 * axes.get_xlim()[1])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(MAIN.parent / "docs" / name, metadata={"Date": None})


def main():
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    encoders = recorded("light.json")["encoders"]
    teacher = max(TEACHERS, key=lambda name: encoders[name]["sentences_a_second"])
    points = {
        name: (encoders[name]["sentences_a_second"], encoders[name]["sts_b"])
        for name in (LIGHT, KERAS, teacher, MODEL2VEC)
    }
    labels = "sentences a second", "STS-B test, Spearman by cosine"
    draw("quality-speed.svg", points, (LIGHT, KERAS), *labels, {KERAS: (-45, -15)})

    points = {
        f"{name} ({row['megabytes']:.0f} MB)": (row["texts_a_second"], row["accuracy"])
        for name, row in recorded("classifiers.json")["sst2"].items()
    }
    labels = "texts a second", "SST-2 test accuracy"
    draw("classifiers.svg", points, "fakesent_tf", *labels, {"model2vec": (-108, -3)})


if __name__ == "__main__":
    main()
