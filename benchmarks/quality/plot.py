"""Draws docs/quality-speed.svg from the tables of docs/recipe.md and docs/speed.md.

python -m benchmarks.quality.plot
"""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
# Each point's row of quality and its row of speed. The presets differ only in their weights.
POINTS = {
    "base": ("`base`", "`model.encode`"),
    "small": ("`small`", "`model.encode`"),
    "teacher, int8": ("The teacher, int8",) * 2,
    "teacher, float32": ("The teacher, float32",) * 2,
    "TF-IDF": ("TF-IDF",) * 2,
    "mean word vectors": ("Mean word vectors",) * 2,
}


def column(page, title):
    """The cells under `title` in the first table that has it, by the first cell of their row."""
    blocks = (DOCS / page).read_text().split("\n\n")
    table = next(block for block in blocks if block.startswith("|") and f"| {title} |" in block)
    header, _, *rows = ([x.strip() for x in line.split("|")[1:-1]] for line in table.splitlines())
    return {row[0]: row[header.index(title)].replace(",", "") for row in rows}


def main():
    quality, speed = column("recipe.md", "STS-B"), column("speed.md", "Sentences/s")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, (quality_row, speed_row) in POINTS.items():
        point = float(speed[speed_row]), float(quality[quality_row])
        axes.plot(*point, "o", color="C0" if quality_row.startswith("`") else "grey")
        offset = (-8, -15) if "float32" in name else (7, -3)
        axes.annotate(name, point, xytext=offset, textcoords="offset points")
    axes.set(xscale="log", xlabel="sentences a second", ylabel="STS-B test, Spearman by cosine")
    axes.set_xlim(right=4 * axes.get_xlim()[1])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(DOCS / "quality-speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
