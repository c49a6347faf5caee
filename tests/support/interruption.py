"""Interrupts a run at a chosen progress event."""

from redraft.tools.meter import observe_progress


def interrupt_at(kind, error=KeyboardInterrupt):
    """Return a context manager in which a progress event of `kind` raises `error`."""

    def raise_on_event(event):
        if event.kind == kind:
            raise error

    return observe_progress(raise_on_event)


def get_only_run_directory(settings):
    [run_directory] = settings["out"].iterdir()
    return run_directory
