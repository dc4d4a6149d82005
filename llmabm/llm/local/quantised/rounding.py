"""Rounding one weight matrix to 8 or 4 bits, with a scale and a zero for each group of weights in a row."""

from typing import NamedTuple

import torch

GROUP = {8: 256, 4: 128}  # Smaller groups are more exact, and slower.
ROWS_AT_ONCE = 256
# A narrower range rounds most weights better and clips a few. With 16 levels that trade is worth a search.
_SHARES_OF_RANGE = {8: (1.0,), 4: (1.0, 0.94, 0.88, 0.82, 0.76)}


class Rounded(NamedTuple):
    """A weight is (code - zero) x scale / gain. ``codes`` is [row, group, weight], and the others [row, group]."""

    codes: torch.Tensor
    scales: torch.Tensor
    zeros: torch.Tensor


def gains(inputs: torch.Tensor) -> torch.Tensor:
    """What to multiply each column of weights by before rounding, and to divide its input by afterwards.

    A few inputs of a layer are far larger than the rest. This rounds their weights more finely, and evens out the
    inputs, which the kernels round too. The method is from SmoothQuant (Xiao et al. 2022) and AWQ (Lin et al. 2024).
    """
    size = inputs.flatten(0, -2).abs().mean(0)
    relative = (size / size.mean()).nan_to_num(1).clamp(min=1 / 16)
    return torch.exp2(relative.log2().round() / 2)  # Its square root, in steps so coarse that machines seldom differ.


def rounded(weights: torch.Tensor, gains: torch.Tensor, bits: int) -> Rounded:
    """Rows are padded with zeros to a whole number of groups."""
    parts = [_rounded(rows.float() * gains, bits) for rows in weights.split(ROWS_AT_ONCE)]
    return Rounded(*map(torch.cat, zip(*parts, strict=True)))


def packed(codes: torch.Tensor, bits: int) -> torch.Tensor:
    """Bytes along the last dimension. Of two 4-bit codes, the first takes the low half."""
    if bits == 8:
        return codes
    codes = torch.nn.functional.pad(codes, (0, codes.shape[-1] % 2))
    return codes[..., ::2] | codes[..., 1::2] << 4


def _rounded(rows: torch.Tensor, bits: int) -> Rounded:
    groups = torch.nn.functional.pad(rows, (0, -rows.shape[1] % GROUP[bits])).view(len(rows), -1, GROUP[bits])
    low, high, top = groups.amin(-1, True).clamp(max=0), groups.amax(-1, True).clamp(min=0), 2**bits - 1
    widest = ((high - low) / top).clamp(min=1e-12)
    zeros = (-low / widest).round()

    def steps(scales: torch.Tensor) -> torch.Tensor:
        return (groups / scales).round_().clamp_(-zeros, top - zeros)

    scales, shares = widest, _SHARES_OF_RANGE[bits]
    if len(shares) > 1:
        errors = [steps(share * widest).mul_(share * widest).sub_(groups).square_().sum(-1, True) for share in shares]
        scales = widest * torch.tensor(shares)[torch.stack(errors).argmin(0)]
    return Rounded(steps(scales).add_(zeros).to(torch.uint8), scales[..., 0], zeros[..., 0].to(torch.uint8))
