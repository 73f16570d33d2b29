"""Draws docs/quality-speed.svg from the figures that `benchmarks.speed.light` recorded.

python -m benchmarks.quality.plot
"""

import json

import matplotlib
from matplotlib.figure import Figure

from benchmarks.machine import MAIN
from benchmarks.speed.light import KERAS, LIGHT, MODEL2VEC, TEACHERS


def main():
    encoders = json.loads((MAIN.parent / "benchmarks/scores/light.json").read_bytes())["encoders"]
    teacher = max(TEACHERS, key=lambda name: encoders[name]["sentences_a_second"])
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name in LIGHT, KERAS, teacher, MODEL2VEC:
        point = encoders[name]["sentences_a_second"], encoders[name]["sts_b"]
        axes.plot(*point, "o", color="C0" if name in (LIGHT, KERAS) else "grey")
        offset = (-45, -15) if name == KERAS else (7, -3)
        axes.annotate(name, point, xytext=offset, textcoords="offset points")
    axes.set(xscale="log", xlabel="sentences a second", ylabel="STS-B test, Spearman by cosine")
    axes.set_xlim(right=4 * axes.get_xlim()[1])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(MAIN.parent / "docs/quality-speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
