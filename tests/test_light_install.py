"""The light install, in export/light/. No test installs it, since that needs a network."""

import runpy
import zipfile

import pytest
from samples import ROOT, output_of, python, write_lines

from fakesent_tf.core.install import naming_the_full_install

# It refuses every package of others but those that the light install brings.
WITH_ONLY_THE_LIGHT_PACKAGES = """if True:
    import sys

    BROUGHT = {"fakesent_tf", "absl", "chardet", "filelock", "numpy", "onnxruntime", "tokenizers"}
    BROUGHT |= {"tqdm", *sys.stdlib_module_names}

    class Refuser:
        def find_spec(self, name, *_):
            if name.partition(".")[0] not in BROUGHT and not name.endswith("__mypyc"):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    sys.meta_path.insert(0, Refuser())
    sys.stderr = sys.stdout
    from fakesent_tf.cli.main import execute

    for command in sys.argv[1:]:
        if command.startswith("+"):  # It installs an extra's packages.
            BROUGHT.update(command[1:].split())
            continue
        print("status", execute(command.split()))
"""


def arguments_of(setup_file, monkeypatch):
    found = {}
    monkeypatch.setattr("setuptools.setup", found.update)
    monkeypatch.chdir(setup_file.parent)
    runpy.run_path(str(setup_file))
    return found


def test_it_has_the_full_installs_files_and_some_of_its_requirements(monkeypatch):
    full = arguments_of(ROOT / "setup.py", monkeypatch)
    light = arguments_of(ROOT / "export/light/setup.py", monkeypatch)
    for key in "version", "packages", "package_data", "entry_points":
        assert light[key] == full[key]
    assert set(light["install_requires"]) < set(full["install_requires"])
    assert set(light["extras_require"]["search"]) < set(full["install_requires"])
    assert (ROOT / "export/light" / light["package_dir"]["fakesent_tf"] / "model.py").is_file()


def test_its_commands_work_and_the_others_name_the_full_install(tmp_path, monkeypatch):
    for name in "light-1.zip", "2.zip":
        with zipfile.ZipFile(ROOT / "tests/formats" / name) as archive:
            archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "texts.csv", ["id,text", "1,The owl sees a cat.", '2,"A cat, an owl."'])
    keras_file = next(tmp_path.rglob("model.keras")).relative_to(tmp_path)
    light = [
        "predict --model=classifier",
        "encode --model=student --output=vectors.npy",
        "score --model=student",
        "search --model=student --query=owl",
        "duplicates --model=student",
    ]
    light = ["--help", *(f"{command} --input=texts.csv" for command in light)]
    full = ["train", "eval --model=student", f"score --model={keras_file} --input=texts.csv"]
    index = "index --model=student --input=texts.csv --output=texts.index"
    extra = [
        index,
        "+tantivy markdown_it mdurl pathspec yaml",
        index,
        "search --index=texts.index --query=owl",
    ]
    script = WITH_ONLY_THE_LIGHT_PACKAGES
    lines = output_of(python("-c", script, *light, *full, *extra)).splitlines()
    statuses = [line for line in lines if line.startswith("status")]
    assert statuses == ["status 0"] * len(light) + ["status 1"] * (len(full) + 1) + ["status 0"] * 2
    assert sum("light[search]" in line for line in lines) == 1
    assert sum("needs the full install" in line for line in lines) == len(full)


def test_another_missing_module_is_not_blamed_on_the_install():
    with pytest.raises(ModuleNotFoundError), naming_the_full_install("It"):
        __import__("no_such_module")
