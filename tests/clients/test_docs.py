"""The README's demo and the cookbook's recipes print what the docs say that they print."""

import os
import re
from pathlib import Path

import pytest
from conftest import BINARY, ROOT, require, run


def sections(page):
    return re.split(r"^## ", (ROOT / page).read_text(), flags=re.MULTILINE)[1:]


def block(language, section):
    (text,) = re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    return text


def squeeze(text):
    return " ".join(text.split())


DEMO = [section for section in sections("README.md") if section.startswith("Demo")]
RECIPES = {section.splitlines()[0]: section for section in DEMO + sections("docs/testing.md")}


def test_the_readme_has_a_demo():
    assert DEMO


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_prints_what_the_page_shows(title, tmp_path, monkeypatch):
    require("gcloud")
    require("curl")
    (tmp_path / "dataproc-emulator").symlink_to(Path(BINARY).resolve())
    monkeypatch.chdir(tmp_path)
    own = {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "CLOUDSDK_CONFIG": str(tmp_path / "gcloud"),
        "CLOUDSDK_CORE_DISABLE_PROMPTS": "1",
    }
    follow(RECIPES[title], os.environ | own)


def follow(recipe, environment):
    command = ["dataproc-emulator", "run", "--", "bash", "-ec", block("sh", recipe)]
    output = run(command, environment)

    rest = squeeze(output)
    for expected in filter(None, map(squeeze, re.split(r"\n|\.\.\.", block("text", recipe)))):
        _, found, rest = rest.partition(expected)
        assert found, f"{expected!r} is missing or out of order in:\n{output}"
