import pytest
import torch

from redraft.tools import quantization

CPU = torch.device("cpu")


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 CPU")
@pytest.mark.parametrize("width", [96, 40])
@torch.inference_mode()
def test_quantize_linear_layers_keeps_each_token_accurate_with_outlier_channels(width):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(width, 24))
    inputs = torch.randn(2, 9, width)
    inputs[..., 3] *= 30
    inputs[0, 0], inputs[0, 1] = 1000 * inputs[0, 0], 0
    expected = model(inputs)
    quantization.quantize_linear_layers(model)
    outputs = model(inputs)
    errors = (outputs - expected).norm(dim=-1) / expected.norm(dim=-1)
    assert 0 < errors.max() < 0.03
    assert torch.allclose(model(inputs[1]), outputs[1], atol=0.05)


@pytest.mark.parametrize(
    ("name", "capabilities", "expected"),
    [
        ("google/owlvit-base-patch32", {"avx2": True}, True),
        ("google/owlvit-base-patch32", {"avx2": True, "avx512_bf16": True}, False),
        ("google/owlvit-base-patch32", {"neon": True}, False),
        ("google/owlv2-base-patch16", {"avx2": True}, False),
    ],
)
def test_should_quantize_accepts_only_listed_models_on_avx2(
    monkeypatch, name, capabilities, expected
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert quantization.should_quantize(name, CPU) == expected
