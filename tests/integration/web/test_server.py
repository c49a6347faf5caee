"""The web server's guards: origins, upload limits and the access policy."""

import json

import httpx
import pytest
from typer.testing import CliRunner

import redraft
from redraft.errors import InputError
from redraft.graph.policy import load_policy
from redraft.interfaces.cli import app
from redraft.interfaces.web import api_routes
from redraft.tools.meter import check_limits
from tests.support.browser import WebServer
from tests.support.fake_backends import ShapeDetector, create_fake_settings
from tests.support.synthetic_images import draw_apples

UPLOAD_LIMIT = 100_000


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("web")
    (root / "allowed").mkdir()
    (root / "allowed/notes.txt").write_text("private")
    for name in ("private.png", "allowed/photo.png"):
        draw_apples(2).save(root / name)
    (root / "allowed/link.png").symlink_to(root / "private.png")
    return root


@pytest.fixture(scope="module")
def client(root):
    server = WebServer(**create_fake_settings(root / "runs"), allow_folders=root / "allowed")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(api_routes, "MAX_UPLOAD_BYTES", UPLOAD_LIMIT)
        with server, httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client:
            yield client


def run_job(client, endpoint, **body):
    """Start a job, and return its last state."""
    job = client.post(f"/api/{endpoint}", json=body).json()
    events = client.get(f"/api/jobs/{job['id']}").text
    return json.loads(events.split("\ndata: ")[-1])


@pytest.mark.parametrize(
    ("headers", "status_code"),
    [
        ({"Host": "example.test"}, 400),
        ({"Host": "127.0.0.1.example.test"}, 400),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_server_refuses_a_foreign_host_or_origin(client, headers, status_code):
    for method in ("GET", "POST"):
        assert client.request(method, "/api/runs", headers=headers).status_code == status_code


def test_server_sends_a_strict_policy_with_the_page(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize("is_chunked", [False, True])
def test_receive_upload_stores_nothing_over_the_limit(client, root, is_chunked):
    content = bytes(UPLOAD_LIMIT + 1)
    files = set(root.rglob("*"))
    response = client.post(
        "/api/uploads?name=large.png", content=iter([content]) if is_chunked else content
    )
    assert response.status_code == 413 and set(root.rglob("*")) == files


def test_receive_upload_ignores_directories_and_refuses_other_names(client, root):
    path = client.post("/api/uploads", params={"name": "../../a.png"}, content=b"a").json()["path"]
    assert list((root / "runs/.web/uploads").glob("*/a.png")) == [root / path]
    error = client.get("/api/history", params={"path": path}).json()["error"]
    assert error.startswith("a.png is not an image")
    for name in ("run.json", "", "..", f"{'a' * 300}.png", "\0.png"):
        assert client.post("/api/uploads", params={"name": name}, content=b"a").status_code == 400


@pytest.mark.parametrize("endpoint", ["preview", "image", "history", "report", "batch", "archive"])
def test_file_endpoints_refuse_paths_that_are_not_allowed_images(client, root, endpoint):
    names = ["private.png", "allowed/../private.png", "allowed/link.png", "allowed/notes.txt"]
    for name in [*names, "", "runs", "runs/.web/requests", "\0"]:
        assert client.get(f"/api/{endpoint}", params={"path": root / name}).status_code == 400


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"rounds": 4}, "at most 3"),
        ({"out": "elsewhere"}, "Only the owner"),
        ({"generator": "someone/model"}, "Not an allowed model"),
        ({"seed": "x"}, "Bad setting seed"),
    ],
)
def test_execute_run_refuses_settings_beyond_the_policy(client, settings, error):
    state = run_job(client, "runs", task="generate", prompt="an apple", settings=settings)
    assert error in state["error"]


def test_jobs_refuse_an_image_outside_the_allowed_directories(client, root):
    path = str(root / "allowed/link.png")
    states = [
        run_job(client, "runs", task="check", prompt="an apple", image=path),
        run_job(client, "detections", path=path),
        run_job(client, "follow-ups", text="what is there?", image=path),
        run_job(client, "rankings", images=[path]),
    ]
    assert all("outside the allowed folders" in state["error"] for state in states)
    state = run_job(client, "rankings", images=[str(root / "allowed")], prompt="two apples")
    items = client.get("/api/batch", params={"path": state["path"]}).json()["items"]
    assert [(item["name"], item["status"]) for item in items] == [
        ("photo.png", "met"),
        ("link.png", "error"),
    ]


def test_cancel_job_keeps_the_images_that_were_ranked(root, tmp_path):
    class CancellingDetector(ShapeDetector):
        call_count = 0

        def detect(self, image, nouns):
            self.call_count += 1
            if self.call_count == 2:
                client.post(f"/api/jobs/{client.get('/api/jobs').json()[0]['id']}/cancel")
                check_limits()
            return super().detect(image, nouns)

    settings = create_fake_settings(tmp_path, detector=CancellingDetector())
    with (
        WebServer(**settings, allow_folders=root / "allowed") as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client,
    ):
        images = [str(root / "allowed/photo.png")] * 3
        state = run_job(client, "rankings", images=images, prompt="two apples")
        items = client.get("/api/batch", params={"path": state["path"]}).json()["items"]
    assert state["status"] == "cancelled" and [item["status"] for item in items] == ["met"]


def test_runs_are_private_between_the_page_the_owner_and_agents(client, root):
    settings = create_fake_settings(root / "runs")
    owner_run = redraft.check(draw_apples(1), "one apple", **settings)
    image = run_job(client, "runs", task="generate", prompt="three apples")["result"]["image"]
    assert [run["image"] for run in client.get("/api/runs").json()["runs"]] == [image]
    assert client.get("/api/image", params={"path": owner_run.image}).status_code == 400
    with pytest.raises(InputError, match="outside the allowed folders"):
        load_policy(**settings).resolve_readable_path(image)


def test_endpoints_name_the_cause_of_a_bad_request(client):
    assert "Bad request" in client.post("/api/runs", content="{").json()["error"]
    assert "task" in client.post("/api/runs", json={"task": "paint"}).json()["error"]
    assert client.post("/api/jobs/unknown/cancel").status_code == 404


def test_web_command_names_the_option_when_the_port_is_in_use(client):
    process = CliRunner().invoke(app, ["web", "--port", str(client.base_url.port)])
    assert isinstance(process.exception, InputError) and "--port" in str(process.exception)
