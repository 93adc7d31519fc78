import re

import pytest
from typer.testing import CliRunner

from clicktide.cli import build_app


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_shows_counts_segments_and_stories(terminal):
    environment = {"TTY_COMPATIBLE": terminal, "TERM": "xterm", "COLUMNS": "120"}
    result = CliRunner().invoke(
        build_app(), ["demo", "--seconds", "0"], env=environment, catch_exceptions=False
    )
    assert result.exit_code == 0
    assert re.search(r"[45],\d{3} views", result.stdout)
    assert "Everyone" in result.stdout
    assert "Segment 0" in result.stdout
    assert ("\x1b[" in result.stdout) == ("95% interval" in result.stdout) == (terminal == "1")
