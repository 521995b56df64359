"""Running a transformer's linear layers on 8-bit integers, for speed on a CPU."""

import torch
from torch import Tensor, nn

_LARGEST = 127


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    """(rows, columns) integers, and the (rows, 1) scales that bring them back."""
    peaks = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = peaks.clamp_(min=1e-12) / _LARGEST
    return (rows / scales).round_().to(torch.int8), scales


class Int8Linear(nn.Module):
    """Each piece has a scale of its own, so no result depends on the rest of the batch."""

    weight: Tensor
    scales: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, scales = _quantized(linear.weight.detach())
        bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()
        for name, tensor in {"weight": weight, "scales": scales[:, 0], "bias": bias}.items():
            self.register_buffer(name, tensor)

    def forward(self, inputs: Tensor) -> Tensor:
        """(..., inputs) -> (..., outputs)."""
        integers, scales = _quantized(inputs.flatten(0, -2))
        sums = torch._int_mm(integers, self.weight.T)
        outputs = sums.view(torch.float32).copy_(sums).mul_(scales)  # In place: it is large.
        torch.addcmul(self.bias, outputs, self.scales, out=outputs)
        return outputs.unflatten(0, inputs.shape[:-1])


def quantize(encoder: nn.Module) -> None:
    """Replace every linear layer of `encoder`."""
    for parent in list(encoder.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Linear(child))


def is_quantized(model: nn.Module) -> bool:
    return any(isinstance(module, Int8Linear) for module in model.modules())
