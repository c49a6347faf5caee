"""One resumable training loop for every part of the model."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    """Orthogonalized momentum (Jordan et al., 2024). `torch.optim.Muon` rejects convolutions."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.08)
                update = _orthogonalize_matrix(weight.grad.lerp(momentum, 0.92).flatten(1))
                # This scale gives an update the size of Adam's, so both share a learning rate.
                learning_rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - 0.02 * group["lr"]).sub_(
                    update.reshape(weight.shape), alpha=learning_rate
                )


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix


def fit_model(
    model: nn.Module,
    compute_loss: Callable[[Random, float], Tensor],
    steps: int,
    learning_rate: float,
    checkpoint: Path,
) -> None:
    """Train `model` in place, resuming from `checkpoint` if it exists.

    `compute_loss` takes an RNG and the completed fraction of `steps`. The learning rate is constant
    until the last 40% of `steps`, so a restart before then may change `steps`.
    """
    matrices = {
        name: weight
        for name, weight in model.named_parameters()
        if weight.ndim > 1 and min(weight.shape[:2]) >= 16 and "embeddings" not in name
    }
    other_parameters = [weight for name, weight in model.named_parameters() if name not in matrices]
    optimizers = [
        Muon(matrices.values(), learning_rate),
        torch.optim.AdamW(
            other_parameters, learning_rate, betas=(0.9, 0.99), weight_decay=0, fused=True
        ),
    ]
    completed_steps = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        model.load_state_dict(saved["model"])
        for optimizer, state in zip(optimizers, saved["optimisers"], strict=True):
            optimizer.load_state_dict(state)
        completed_steps = saved["step"]

    losses, start_time = [], time.monotonic()
    for step in range(completed_steps + 1, steps + 1):
        torch.manual_seed(step)
        loss = compute_loss(Random(f"{checkpoint.stem}{step}"), step / steps)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate * min(
                step / 60, 1, (1.005 - step / steps) / 0.4
            )
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
        if step % 100 == 0 or step == steps:
            states = [optimizer.state_dict() for optimizer in optimizers]
            temporary_path = checkpoint.with_suffix(".partial")
            torch.save(
                {"model": model.state_dict(), "optimisers": states, "step": step}, temporary_path
            )
            temporary_path.replace(checkpoint)
            mean_loss, elapsed = sum(losses) / len(losses), time.monotonic() - start_time
            print(
                f"{checkpoint.stem} {step}/{steps} loss {mean_loss:.4f} {elapsed:.0f} s", flush=True
            )
            losses.clear()
    model.eval().requires_grad_(False)
