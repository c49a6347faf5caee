import pytest

from redraft.settings import Settings
from redraft.tools.meter import UsageTracker, track_usage
from redraft.tools.registry import create_backends
from redraft.tools.response_cache import ResponseCache
from tests.support.comfyui_server import WORKFLOWS, save_workflow, serve_comfyui
from tests.support.openai_server import create_judge_handler, serve_openai
from tests.support.plugin_backends import IMPORT_PATHS
from tests.support.tiny_lama import save_lama_model


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        server.on_chat = create_judge_handler(lambda claim: "yes" if "red" in claim else "no")
        yield server


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tests.support import tiny_pipelines

    return tiny_pipelines.save_model(tiny_pipelines.create_sd, tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_klein(tmp_path_factory):
    from tests.support import tiny_pipelines

    return tiny_pipelines.save_model(tiny_pipelines.create_klein, tmp_path_factory.mktemp("klein"))


@pytest.fixture
def comfyui(monkeypatch):
    with serve_comfyui(monkeypatch) as server:
        yield server


@pytest.fixture
def create_backend(request, server, tmp_path):
    """A factory that goes through the registry, so a backend has the wrappers of a real run."""

    def create(role, name, **settings):
        if name == "tiny":
            name = request.getfixturevalue("tiny_model")
        elif name == "instruction":
            settings["generator"] = request.getfixturevalue("tiny_klein")
        elif name == "lama:tiny":
            name = f"lama:{save_lama_model(tmp_path / 'lama.onnx')}"
        elif name.startswith("comfyui:"):
            request.getfixturevalue("comfyui")
            name = save_workflow(tmp_path, WORKFLOWS[name.removeprefix("comfyui:")])
        settings |= {role: IMPORT_PATHS[role] if name == "plugin" else name}
        backends = create_backends(Settings(preset="light", **settings), ResponseCache(tmp_path, 0))
        return backends.create_backend(role)

    with track_usage(UsageTracker(20, None, lambda message: None)):
        yield create
