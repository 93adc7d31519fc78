import pyarrow as pa
import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, compressed if the name says so."""

    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        with pa.output_stream(tmp_path / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
