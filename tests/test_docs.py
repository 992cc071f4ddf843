"""The examples in the README and the docs run as written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8"))), {})


def test_the_readme_command(tmp_path):
    line = next(line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if "smallnet example" in line)
    command = line[line.index(".venv/bin/smallnet") :]
    command = command.replace(".venv/bin/smallnet", f"{shlex.quote(sys.executable)} -m smallnet")
    result = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    assert "straight line" in result.stdout
    assert (tmp_path / "pendulum.smallnet").exists()
