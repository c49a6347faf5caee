import os
import signal

import pytest
from hypothesis import settings as hypothesis_settings

from redraft.tools.presets import PRESETS
from tests.support.fake_backends import create_fake_settings

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "LANGSMITH_TRACING": "false"}
# A background process ignores SIGINT, and its subprocesses inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def disable_preset_scorer(request, monkeypatch):
    """Prevent a download of the presets' scorer in tests that are not marked `models`."""
    if not request.node.get_closest_marker("models"):
        for preset in ("light", "local"):
            monkeypatch.setitem(PRESETS[preset], "scorer", "none")


@pytest.fixture
def fake_settings(tmp_path):
    return create_fake_settings(tmp_path / "runs")
