import json

import pytest
from typer.testing import CliRunner

from redraft.interfaces.cli import app
from redraft.interfaces.diagnostics import run_diagnostics
from redraft.settings import ROLES, Settings
from tests.support.fake_backends import ScriptedGenerator
from tests.support.openai_server import KEY, create_judge_handler, serve_openai
from tests.support.plugin_backends import IMPORT_PATHS

DISABLED_ROLES = {"scorer", "ocr"}  # In the fake settings.
HOSTED_SETTINGS = {
    "generator": "openai",
    "editor": "openai",
    "judge": "chat",
    "chat": "openai:vision",
}


@pytest.fixture
def server(monkeypatch):
    with serve_openai(monkeypatch) as server:
        yield server


def diagnose_roles(settings, paid=False, **options):
    return {
        result.role: result for result in run_diagnostics(Settings(**settings), paid, **options)
    }


def filter_roles(status, results):
    return {role for role, result in results.items() if result.status == status}


def test_run_diagnostics_skips_hosted_roles_without_paid(server, fake_settings):
    results = diagnose_roles(fake_settings | HOSTED_SETTINGS)
    assert filter_roles("ok", results) == {"detector", "segmenter"}
    assert filter_roles("skipped", results) == {*HOSTED_SETTINGS, *DISABLED_ROLES}
    assert results["chat"].source == f"calls vision at 127.0.0.1:{server.server_port}"
    assert "--paid" in results["judge"].detail
    assert server.hits == 0


def test_run_diagnostics_calls_each_hosted_role_once_with_paid(server, fake_settings):
    judge = create_judge_handler(lambda claim: "yes" if "red" in claim else "no")
    server.chat = [judge, {"feedback": "One is missing.", "prompt": "a pair of red balls"}]
    results = diagnose_roles(fake_settings | HOSTED_SETTINGS, paid=True)
    assert filter_roles("ok", results) == set(ROLES) - DISABLED_ROLES
    assert "95%" in results["judge"].detail
    assert "One is missing." in results["chat"].detail
    assert server.hits == 4


def test_run_diagnostics_fails_only_hosted_roles_when_the_key_is_wrong(server, fake_settings):
    server.key = "another"
    results = diagnose_roles(fake_settings | HOSTED_SETTINGS, paid=True)
    assert filter_roles("failed", results) == HOSTED_SETTINGS.keys()
    assert "OPENAI_API_KEY" in results["chat"].detail
    assert KEY not in str(results)


def test_run_diagnostics_reports_a_missing_endpoint_without_paid(server, fake_settings):
    chat = diagnose_roles(fake_settings | {"chat": "azure:vision"})["chat"]
    assert (chat.status, chat.detail) == (
        "failed",
        "Set AZURE_OPENAI_ENDPOINT to use azure:vision.",
    )


def test_run_diagnostics_tests_other_roles_when_one_raises(fake_settings):
    results = diagnose_roles(
        fake_settings | {"generator": ScriptedGenerator(MemoryError("Out of memory."))}
    )
    assert results["generator"].detail == "MemoryError: Out of memory."
    assert filter_roles("ok", results) == {"editor", "detector", "segmenter", "judge"}


def test_run_diagnostics_reports_download_sizes_only_in_a_dry_run(
    fake_settings, monkeypatch, tmp_path
):
    monkeypatch.setattr("redraft.interfaces.diagnostics.get_download_gigabytes", lambda name: 4.26)
    results = diagnose_roles(fake_settings | {"chat": "maker/vision"}, dry_run=True)
    assert results["chat"].source == "downloads about 4.3 GB"
    assert filter_roles("skipped", results) == set(ROLES)
    assert fake_settings["generator"].drawings == []
    assert (
        diagnose_roles(fake_settings | {"chat": tmp_path}, dry_run=True)["chat"].source
        == "on this machine"
    )
    assert diagnose_roles(fake_settings | {"chat": tmp_path / "gone"})["chat"].status == "failed"


def test_doctor_lists_each_role_and_exits_2_on_failure(server):
    paths = IMPORT_PATHS | {"chat": "openai"}
    arguments = ["doctor", *(f"--{role}={name}" for role, name in paths.items())]
    table = CliRunner().invoke(app, arguments)
    assert table.exit_code == 0
    assert all(role in table.stdout for role in ROLES)
    failed = CliRunner().invoke(app, [*arguments, "--paid", "--json"])
    assert failed.exit_code == 2
    assert [entry["role"] for entry in json.loads(failed.stdout)] == list(ROLES)


def test_doctor_prints_the_device_and_the_default_preset():
    arguments = [f"--{role}={name}" for role, name in IMPORT_PATHS.items()]
    output = CliRunner().invoke(app, ["doctor", "--dry-run", "--device=cpu", *arguments]).stdout
    assert output.startswith("Device: cpu, with ")
    assert "The default preset is `light`" in output
