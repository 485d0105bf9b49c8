import pytest
import torch

import tosajit_executorch


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
    tosajit_executorch.trust_compiled(False)
    with torch.no_grad():
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pte"
