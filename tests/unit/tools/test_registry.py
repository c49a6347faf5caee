import subprocess
import sys
from pathlib import Path

import pytest

from redraft.backend_table import ROLES
from redraft.errors import InputError
from redraft.settings import Settings
from redraft.tools.loading import is_loaded, once, unload_models
from redraft.tools.registry import create_backends, resolve_backend
from redraft.tools.roles import CountingJudge, RefiningDetector
from tests.support.fake_backends import ScriptedGenerator
from tests.support.plugin_backends import IMPORT_PATHS


@pytest.mark.parametrize(
    ("role", "name", "expected_kind"),
    [
        ("generator", "openai:Model", "named"),
        ("editor", "pixel", "named"),
        ("generator", "models:Existing", "weights"),
        ("generator", "models:Missing", "plugin"),
        ("generator", "package.module:Outer.Inner", "plugin"),
        ("editor", "pixel:Editor", "plugin"),
        ("detector", "openai:OpenAI", "weights"),
        ("generator", r"C:\models\x", "weights"),
        ("generator", "maker/model", "weights"),
    ],
)
def test_resolve_backend_follows_the_documented_order(
    role, name, expected_kind, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for directory in ("pixel", "openai:Model", "models:Existing"):
        Path(directory).mkdir()
    info = resolve_backend(role, name)
    kind = "plugin" if info.import_path else "weights" if info.has_weights_name else "named"
    assert kind == expected_kind


def test_list_remote_roles_imports_no_model_library():
    script = """
import sys
from redraft.settings import Settings
from redraft.tools.registry import create_backends
print(*create_backends(Settings(preset="openai")).list_remote_roles())
print(*sorted({"torch", "transformers", "diffusers", "openai"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["generator editor judge chat", ""]


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no_such_module:Backend", "no_such_module"),
        ("json:NoSuchClass", "NoSuchClass"),
        ("json:JSONDecoder", "must be a name or"),
        ("json:JSONDecodeError", "no required arguments"),
    ],
)
def test_create_backend_names_the_role_and_value_when_a_plugin_is_invalid(role, name, cause):
    with pytest.raises(InputError, match=f"{role}='{name}'.*{cause}"):
        create_backends(Settings(**{role: name})).create_backend(role)


def test_create_backend_constructs_a_plugin_once():
    settings = Settings(generator=IMPORT_PATHS["generator"])
    assert create_backends(settings).generator is create_backends(settings).generator


def test_create_backend_adds_no_optional_method(fake_settings):
    backends = create_backends(Settings(**fake_settings))
    assert not isinstance(backends.detector, RefiningDetector)
    assert not isinstance(backends.judge, CountingJudge)


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("is_user_image", [True, False])
def test_create_backend_wraps_only_for_generated_uniform_backgrounds(is_declared, is_user_image):
    settings = Settings(preset="light", generator=ScriptedGenerator(uniform_background=is_declared))
    backends = create_backends(settings, is_user_image=is_user_image)
    names = [type(wrapper.backend).__name__ for wrapper in (backends.detector, backends.segmenter)]
    if is_declared and not is_user_image:
        assert names == ["UniformBackgroundDetector", "ForegroundSegmenter"]
    else:
        assert names == ["ZeroShotDetector", "SamSegmenter"]


def test_unload_models_forces_a_reload(monkeypatch):
    monkeypatch.setattr("redraft.tools.loading._model_cache", {})
    load_model = once(lambda name: object())
    model = load_model("name")
    assert is_loaded(load_model, "name") and load_model("name") is model
    unload_models()
    assert not is_loaded(load_model, "name")
    assert load_model("name") is not model


def test_create_backend_lists_the_valid_names_when_a_role_takes_no_hub_id():
    with pytest.raises(InputError, match="ocr='tesseract': expected none, rapidocr"):
        create_backends(Settings(ocr="tesseract")).create_backend("ocr")
