"""The rules of BUILD.md's layout."""

import ast

from samples import ROOT

from fakesent_tf.config.objective_table import OBJECTIVES

PACKAGE = ROOT / "fakesent_tf"
ORDER = [
    *("support", "config", "storage", "readers", "text", "data", "layers", "objectives"),
    *("modeling", "network", "model", "transformer", "training", "eval", "exporting", "serving"),
    *("runs", "cli"),
]
WITHOUT_TENSORFLOW = ORDER[:4]
TREES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text())
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).split(".") for alias in node.names)


def test_imports_run_one_way():
    assert {place[0] for place in TREES} == set(ORDER)
    for place, tree in TREES.items():
        for package, *inner in imports(tree):
            if package == "fakesent_tf" and inner:
                assert ORDER.index(inner[0]) <= ORDER.index(place[0]), (place, inner)
            if place[0] in WITHOUT_TENSORFLOW:
                assert not package.startswith(("tensorflow", "keras")), place


def test_only_an_objective_asks_which_one_is_running():
    for place, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Compare) and place[0] != "objectives":
                texts = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
                assert not ("objective" in ast.unparse(node) and texts & set(OBJECTIVES)), place


def test_no_module_reads_the_private_fields_of_anothers_objects():
    for place, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
                private = node.attr.startswith("_") and not node.attr.startswith("__")
                assert not private or node.attr in ("_replace", "_asdict") or place == ("model",), (
                    place
                )
