import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import are_progress_bars_disabled

from redraft.tools import hub_files, loading
from redraft.tools.diffusion.generator import DiffusionGenerator
from redraft.tools.roles import Drawing
from tests.support import tiny_pipelines as tiny

SHARDS = {f"model.safetensors-0000{index}-of-00002.safetensors": 2e9 for index in (1, 2)}
PIPELINE = {"model_index.json": 1, "single.safetensors": 7e9, "vae/model.safetensors": 1e9}
BOTH_VARIANTS = {
    "unet/model.safetensors": 8e9,
    "unet/model.fp16-00001-of-00002.safetensors": 2e9,
    "unet/model.fp16-00002-of-00002.safetensors": 2e9,
}


@pytest.mark.parametrize(
    ("file_sizes", "expected_gigabytes", "expected_variant"),
    [
        (SHARDS, 4, None),
        (PIPELINE, 1, None),
        (PIPELINE | BOTH_VARIANTS, 5, "fp16"),
        ({}, None, None),
    ],
)
def test_get_download_gigabytes_counts_the_selected_variant(
    monkeypatch, file_sizes, expected_gigabytes, expected_variant
):
    monkeypatch.setattr(hub_files, "_fetch_file_sizes", lambda name: file_sizes)
    assert hub_files.get_download_gigabytes("maker/model") == expected_gigabytes
    assert hub_files.select_variant("maker/model") == expected_variant


def test_generate_loads_a_cached_hub_id_with_only_fp16_weights(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--maker--half", 40 * "a"
    tiny.create_sd().save_pretrained(repository / "snapshots" / commit, variant="fp16")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    generator = DiffusionGenerator("maker/half")
    assert generator.read_family().name == "Stable Diffusion 1 and 2"
    assert generator.generate(Drawing("a cat", 0, steps=2)).size == (64, 64)


@pytest.mark.parametrize("is_cached", [True, False])
def test_report_pretrained_loading_shows_progress_bars_only_for_a_download(monkeypatch, is_cached):
    monkeypatch.setattr(loading, "is_cached_locally", lambda name: is_cached)
    monkeypatch.setattr(loading, "get_download_gigabytes", lambda name: 16)
    with loading.report_pretrained_loading("generator", "maker/model"):
        assert are_progress_bars_disabled() == is_cached


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """The cached revision of maker/model, which has only its weights."""
    (directory := tmp_path / "models--maker--model/snapshots/abc").mkdir(parents=True)
    (directory / "model.safetensors").touch()
    (tmp_path / "models--maker--model/refs").mkdir()
    (tmp_path / "models--maker--model/refs/main").write_text("abc")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return directory


def test_find_model_file_prefers_a_cached_file_to_a_download(snapshot, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda name, file_name: file_name)
    path = hub_files.find_model_file("maker/model", "other.bin", "model.safetensors")
    assert path == snapshot / "model.safetensors"
    assert str(hub_files.find_model_file("maker/model", "config.json")) == "config.json"


@pytest.mark.parametrize(
    ("name", "is_complete", "expected_offline_flags"),
    [("maker/model", True, [True]), ("maker/model", False, [True, False]), ("a/b", False, [False])],
)
def test_load_pretrained_uses_the_network_only_for_missing_files(
    snapshot, name, is_complete, expected_offline_flags
):
    offline_flags = []

    def load(name, local_files_only=False):
        offline_flags.append(local_files_only)
        if local_files_only and not is_complete:
            raise OSError

    hub_files.load_pretrained(load, name)
    assert offline_flags == expected_offline_flags


def test_find_model_file_downloads_the_next_file_if_one_is_unavailable(snapshot, monkeypatch):
    def download(name, file_name):
        if file_name == "missing.json":
            raise huggingface_hub.errors.LocalEntryNotFoundError(file_name)
        return file_name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert str(hub_files.find_model_file("maker/model", "missing.json", "a.json")) == "a.json"
