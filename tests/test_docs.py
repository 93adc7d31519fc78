"""The manual's examples run, its links lead somewhere, and its defaults are the real ones."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from clicktide.settings import Settings, load_settings, setting_types

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    """Its `sh` and `python` blocks. A `console` block needs more than an empty folder."""
    return [block for block in FENCE.findall(page.read_text()) if block[0] in ("sh", "python")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"\(.*\)|[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_in_order(page, tmp_path):
    script = "".join(
        code if language == "python" else f"__import__('subprocess').check_call({shell!r})\n"
        for language, code in examples(page)
        for shell in [["bash", "-euo", "pipefail", "-c", code]]
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_setting_is_listed_with_its_default():
    text = (ROOT / "docs" / "configuration.md").read_text()
    defaults = dict(re.findall(r"^\| `([\w.]+)` \| (?:`(.*?)` )?\|", text, re.MULTILINE))
    assert defaults.keys() == dict(setting_types(Settings)).keys()
    changes = [f"{name}={value}" for name, value in defaults.items() if value]
    assert load_settings(None, changes) == Settings()
