from threading import Event

from redraft.tools import idle_unloading
from redraft.tools.loading import once
from redraft.tools.meter import in_model


def test_unload_when_idle_unloads_only_after_inference_ends(monkeypatch):
    is_unloaded = Event()
    monkeypatch.setattr(idle_unloading, "unload_models", is_unloaded.set)
    once(object)()
    inference = in_model()
    inference.__enter__()
    with idle_unloading.unload_when_idle(0.01):
        was_unloaded_during_inference = is_unloaded.wait(0.1)
        inference.__exit__(None, None, None)
        assert is_unloaded.wait(60)
    assert not was_unloaded_during_inference
