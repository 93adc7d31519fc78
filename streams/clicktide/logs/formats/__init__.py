"""Line formats of public click logs. Each is rewritten as JSON events, which the decoder checks.

A format has LINE, the pattern by which it is recognised, and `convert` (see `lines.py`).
"""

from typing import Any

from clicktide.logs.formats import yahoo, yandex

FORMATS: dict[str, Any] = {"yandex": yandex, "yahoo": yahoo}
