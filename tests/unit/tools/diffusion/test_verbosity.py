import logging
import warnings

import diffusers

from redraft.tools.diffusion.verbosity import silence_libraries


def get_settings():
    is_enabled = diffusers.logging.is_progress_bar_enabled()
    return diffusers.logging.get_verbosity(), is_enabled, list(warnings.filters)


def test_silence_libraries_restores_settings_when_contexts_exit_out_of_order():
    expected = get_settings()
    first, second = silence_libraries(), silence_libraries()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert get_settings()[:2] == (logging.ERROR, False)
    assert get_settings() == expected
