"""Every ```python and ```sh block of the manual runs, in order, in an empty folder."""

import json
import re
from pathlib import Path

import pytest

import rototrans as rt
from rototrans.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUNNER = """
import json, subprocess
namespace = {{}}
for language, code in json.loads({blocks!r}):
    if language == "python":
        exec(code, namespace)
    else:
        subprocess.run(["bash", "-euc", code], env=ENVIRONMENT, check=True)
print("all ran")
"""


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_samples_run(page, script, tmp_path):
    # We are in pytest already, and fitting/test_commands.py runs the bare `rototrans analyze`.
    skipped = 'case "$*" in pytest | "rototrans analyze") exit ;; esac'
    (tmp_path / "run").write_text(f'#!/bin/sh\n{skipped}\nexec "$@"\n')
    (tmp_path / "run").chmod(0o755)
    code = RUNNER.format(blocks=json.dumps(BLOCK.findall(page.read_text())))
    assert script(f"import os\nENVIRONMENT = dict(os.environ)\n{code}").endswith("all ran\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_call_and_command():
    text = (ROOT / "docs/reference.md").read_text()
    assert [name for name in (*rt.__all__, *app.commands) if f"`{name}" not in text] == []
