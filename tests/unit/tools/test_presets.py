import pytest

from redraft.tools.memory import MachineMemory
from redraft.tools.presets import select_default_backend

NO_CHAT, SMALL_VLM, LARGE_VLM = "none", "Qwen/Qwen3.5-2B", "Qwen/Qwen3.5-4B"


@pytest.mark.parametrize(
    ("memory", "expected_chat"),
    [
        (MachineMemory(0, 256), NO_CHAT),
        (MachineMemory(7.8, 64), NO_CHAT),
        (MachineMemory(11.6, 15.5), NO_CHAT),
        (MachineMemory(11.6, 31.2), SMALL_VLM),
        (MachineMemory(15.6, 64), SMALL_VLM),
        (MachineMemory(23.5, 31.2), LARGE_VLM),
        (MachineMemory(39.5, 12), LARGE_VLM),
        (MachineMemory(10.7, 16, is_unified=True), NO_CHAT),
        (MachineMemory(17.8, 24, is_unified=True), NO_CHAT),
        (MachineMemory(21.3, 32, is_unified=True), SMALL_VLM),
        (MachineMemory(27, 36, is_unified=True), LARGE_VLM),
    ],
)
def test_select_default_backend_fits_the_device_and_the_host(memory, expected_chat):
    assert select_default_backend("chat", None, lambda: memory) == expected_chat
    generator = select_default_backend("generator", None, lambda: memory)
    assert (generator == "builtin") == (expected_chat == NO_CHAT)


def test_select_default_backend_uses_the_small_vlm_when_local_is_forced():
    assert select_default_backend("judge", "local", lambda: MachineMemory(0, 16)) == SMALL_VLM
