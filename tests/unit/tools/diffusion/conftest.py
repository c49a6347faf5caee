import pytest
import torch


@pytest.fixture(scope="module", autouse=True)
def float32_dtype():
    """Half precision would round away the small differences that random weights make."""
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("redraft.tools.diffusion.model.select_dtype", lambda _: torch.float32)
        yield
