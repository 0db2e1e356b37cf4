"""Some networks as one detector, written so that it can be traced for ONNX."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ctxdet.learn.dense.lessons import Projection, quantised
from ctxdet.learn.dense.network import Network

_SURE_TO_KEEP = 60  # boxes; from few images it learns to be too sure of the background
_PAIRS_AT_ONCE = 2**21  # of a box and a cell; bounds the memory
_LEAST_SIDE = 0.1  # in cells


class Members(nn.Module):
    """Their logits and boxes are averaged cell by cell."""

    def __init__(
        self, networks: Sequence[Network], projection: Projection, most: int, least_log_odds: float
    ) -> None:
        super().__init__()
        self.networks, self.most, self.least_log_odds = (
            nn.ModuleList(networks),
            most,
            least_log_odds,
        )
        self.axes, self.origin, self.gains = map(torch.tensor, projection)

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From a map: boxes as shares of the image's sides, their log-odds, and their labels."""
        values = quantised(vectors, self.axes, self.origin) * self.gains
        predictions = [network(values[None]) for network in self.networks]
        logits = torch.cat([prediction.logits for prediction in predictions]).mean(0)
        padded = functional.pad(logits.flatten(), (0, self.most), value=-torch.inf)
        best, places = padded.topk(self.most)
        is_first = (torch.arange(self.most) < _SURE_TO_KEEP) & (best > -torch.inf)
        kept = is_first | (best > self.least_log_odds)
        best, places = best[kept], places[kept]

        cells, cell_of_box = (places // logits.shape[1]).unique(return_inverse=True)
        is_tracing = torch.jit.is_tracing()
        parts = [cells] if is_tracing else cells.split(max(1, _PAIRS_AT_ONCE // len(logits)))
        by_member = [
            torch.cat([network.refined(prediction, 0, part) for part in parts])
            for network, prediction in zip(self.networks, predictions, strict=True)
        ]
        x0, y0, x1, y1 = torch.stack(by_member).mean(0)[cell_of_box].unbind(1)
        x1, y1 = torch.maximum(x1, x0 + _LEAST_SIDE), torch.maximum(y1, y0 + _LEAST_SIDE)
        rows, columns = vectors.shape[:2]
        xyxy = torch.stack([x0 / columns, y0 / rows, x1 / columns, y1 / rows], 1).clamp(0, 1)
        seen = (xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1])
        return xyxy[seen], best[seen], (places % logits.shape[1])[seen]
