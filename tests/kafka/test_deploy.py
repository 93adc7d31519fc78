"""The deployment files use only settings that exist."""

import re
from pathlib import Path

from clicktide.settings import Settings, setting_types, variable_of

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_every_variable_in_the_manifests_is_a_setting():
    text = "".join(path.read_text() for path in DEPLOY.rglob("*.yaml"))
    used = set(re.findall(r"CLICKTIDE_\w+", text))
    assert "CLICKTIDE_BROKER" in used
    assert used <= {variable_of(name) for name, _ in setting_types(Settings)}
