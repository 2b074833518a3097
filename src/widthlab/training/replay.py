"""A training step as a CUDA graph, which spares a GPU the wait for Python."""

from collections.abc import Callable

import torch
from torch import Tensor

from widthlab.models.network import Rows


class Replay:
    """An update that is captured at its first call, and replayed from then on."""

    def __init__(self, update: Callable[[Rows], Tensor], state: list[Tensor]) -> None:
        self.update, self.state = update, state
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, rows: Rows) -> Tensor:
        if self.graph is None:
            self.rows = rows.clone() if isinstance(rows, Tensor) else rows
            self.graph = self._capture()
        if isinstance(self.rows, Tensor) and isinstance(rows, Tensor):
            self.rows.copy_(rows)
        self.graph.replay()
        return self.loss

    def _capture(self) -> torch.cuda.CUDAGraph:
        # Libraries allocate at their first use, which a capture forbids: take dry steps, and undo.
        before = [tensor.clone() for tensor in self.state]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self.update(self.rows)
        torch.cuda.current_stream().wait_stream(side)
        for tensor in reversed(self.state):
            tensor.copy_(before.pop())
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.loss = self.update(self.rows)
        return graph
