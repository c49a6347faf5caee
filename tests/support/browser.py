"""Headless Chromium, and the web page's server in a thread."""

import shutil
from contextlib import contextmanager
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from redraft.graph.policy import load_policy
from redraft.interfaces.web.app import create_app, create_server, open_listener

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@contextmanager
def launch_browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


class WebServer:
    """Serves the page on a free port, and on the same port after a restart."""

    def __init__(self, **settings):
        self.settings, self.port = settings, 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self, **overrides):
        listener = open_listener(self.port)
        self.port = listener.getsockname()[1]
        self.app = create_app(load_policy(**self.settings | overrides))
        self.server = create_server(self.app)
        self.thread = Thread(target=self.server.run, args=[[listener]], daemon=True)
        self.thread.start()
        return self

    def stop(self):
        self.server.should_exit = True
        self.thread.join()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        for job in self.app.state.jobs.list_active_jobs():
            job.cancel()
        self.stop()
