"""The light install: the same source as the full one, with only what a light model needs.

Both install the very same files, so either can be installed over the other.
"""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).resolve().parents[2]
SOURCE = (ROOT / "fakesent_tf" / "__init__.py").read_text("utf-8")

setup(
    name="fakesent-tf-light",
    version=re.findall(r'__version__ = "(.+)"', SOURCE)[0],
    description="Run fakesent-tf's light models, without TensorFlow.",
    python_requires=">=3.11",
    packages=find_packages(ROOT, include=["fakesent_tf", "fakesent_tf.*"]),
    package_dir={"fakesent_tf": "../../fakesent_tf"},
    package_data={"fakesent_tf": ["py.typed"], "fakesent_tf.eval.tasks": ["downloads.tsv"]},
    install_requires=[
        "absl-py>=2",
        "chardet>=7.3",
        "filelock>=3.15",
        "numpy>=2",
        "onnxruntime>=1.20",
        "tokenizers>=0.20,<2",
        "tqdm>=4.66",
    ],
    extras_require={
        "excel": ["openpyxl>=3.1"],
        "parquet": ["pyarrow>=15"],
        "search": [
            *("huggingface-hub>=1", "markdown-it-py>=3", "pathspec>=0.12", "pyyaml>=6"),
            "tantivy>=0.27,<0.28",
        ],
        "serving": ["uvicorn>=0.30"],
    },
    entry_points={"console_scripts": ["fakesent = fakesent_tf.cli:main"]},
)
