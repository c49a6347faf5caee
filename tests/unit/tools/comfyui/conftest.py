import pytest

from tests.support.comfyui_server import serve_comfyui


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with serve_comfyui(monkeypatch) as server:
        yield server
