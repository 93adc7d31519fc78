"""The tools that Clicktide is measured against, each in an environment of its own."""

import subprocess
import venv
from pathlib import Path

HOME = Path(__file__).parent.parent / ".cache" / "peers"

REQUIREMENTS = {
    "vowpalwabbit": ["vowpalwabbit==9.11.*", "numpy"],
    "quixstreams": ["quixstreams==3.28.1"],
    "pathway": ["pathway==0.33.*", "opentelemetry-sdk<1.39"],
    "clax": ["clax-models", "jax==0.7.1"],
}


def python_with(peer: str) -> Path:
    """The interpreter of a peer's environment, which is made on first use."""
    folder = HOME / peer
    python, installed = folder / "bin" / "python", folder / "installed"
    wanted = "\n".join(REQUIREMENTS[peer])
    if not installed.exists() or installed.read_text() != wanted:
        venv.create(folder, with_pip=True, clear=True)
        install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*install, *REQUIREMENTS[peer]], check=True)
        installed.write_text(wanted)
    return python
