"""widthlab's SOAP takes the steps of pytorch-optimizer's."""

import pytest
import torch
from pytorch_optimizer import SOAP

from widthlab.training.optimisers import soap
from widthlab.training.settings import Training


@pytest.mark.parametrize("shape", [(6, 6), (2, 3, 4, 4), (5,)])
def test_seventy_steps_and_three_changes_of_basis(shape):
    start, target, scales = torch.randn(3, *shape, generator=torch.manual_seed(0)).double()
    mine, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    ours = soap.Soap({"hidden": [mine]}, Training())
    ours.rate.fill_(0.02)
    keys = {"betas": soap.BETAS, "precondition_frequency": soap.NEW_BASES_EVERY, "weight_decay": 0}
    peer = SOAP([theirs], lr=0.02, **keys)
    for done in range(70):
        ours.prepare(done)
        for optimiser, weight in ((ours, mine), (peer, theirs)):
            optimiser.zero_grad()
            (scales * (weight - target)).square().sum().backward()
            optimiser.step()
    torch.testing.assert_close(mine, theirs, rtol=0, atol=1e-4)
    assert (mine - start).abs().max() > 0.5
