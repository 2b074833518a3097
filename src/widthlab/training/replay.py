"""A training step as a CUDA graph, which spares a GPU the wait for Python."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from widthlab.models.network import Rows

Result = TypeVar("Result")


class Replay(Generic[Result]):
    """An update that is captured at its first call, and replayed from then on.

    `state` is all that it changes. Each call returns the same tensors, with new values.
    """

    def __init__(self, update: Callable[[Rows], Result], state: list[Tensor]) -> None:
        self.update, self.state = update, state
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, rows: Rows) -> Result:
        if self.graph is None:
            self.rows = rows.clone() if isinstance(rows, Tensor) else rows
            self.graph = self._capture()
        if isinstance(self.rows, Tensor) and isinstance(rows, Tensor):
            self.rows.copy_(rows)
        self.graph.replay()
        return self.result

    def _capture(self) -> torch.cuda.CUDAGraph:
        # Libraries allocate at their first use, which a capture forbids: take dry steps, and undo.
        before = [tensor.to("cpu", copy=True) for tensor in self.state]
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self.update(self.rows)
        torch.cuda.current_stream().wait_stream(side)
        for tensor in reversed(self.state):
            tensor.copy_(before.pop())
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):  # graphs on one stream share cuBLAS' workspace
            self.result = self.update(self.rows)
        return graph
