"""A user's torch module as an operator, differentiated by autograd."""

import torch
from torch import Tensor, nn

from widthlab import usercode
from widthlab.config.run import Run
from widthlab.data.domain import Domain
from widthlab.errors import WidthlabError
from widthlab.models.base import Operator, Points, Pullback, Rows, take


class OwnOperator(Operator):
    """`factory(width, input_shape, output_shape, **options)` maps a batch of one to the other."""

    # It may hold batch statistics, or branch on its data.
    replayable = False

    def __init__(self, run: Run, domain: Domain) -> None:
        super().__init__()
        assert run.factory is not None
        self.name = run.factory
        factory = usercode.function(run.factory)
        self.module = factory(run.width, domain.input_shape, domain.output_shape, **run.options)
        if not isinstance(self.module, nn.Module):
            raise WidthlabError(f"{self.name} should return a torch module, not {self.module!r}.")

    def aim(self, domain: Domain) -> None:
        self.domain = domain

    def predict(self, encoded: Tensor, functions: Rows, points: Points) -> tuple[Tensor, Pullback]:
        inputs = take(encoded, functions)
        differentiable = torch.is_grad_enabled()
        with torch.set_grad_enabled(differentiable or self.training):
            output = self.module(inputs.clone())  # it may write to its argument
            if output.shape != (expected := (len(inputs), *self.domain.output_shape)):
                raise WidthlabError(
                    f"The module of {self.name} turned {tuple(inputs.shape)} into "
                    f"{tuple(output.shape)}; it should give {expected}."
                )
            output = output.reshape(-1, *self.domain.fields)
            if points is not None:
                output = output.flatten(1).gather(1, points)
        return output if differentiable else output.detach().clone(), output.backward
