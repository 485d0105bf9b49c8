"""Small networks, and ways to export and run them."""

import torch
from executorch.backends.arm.quantizer import TOSAQuantizer, get_symmetric_quantization_config
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

BATCH = torch.export.Dim("batch", min=1, max=8)


class Function(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU6(inplace=True))
        self.second = nn.Sequential(nn.Conv2d(8, 8, 3, padding="same", groups=8), nn.SiLU(), nn.Conv2d(8, 8, 1))
        self.head = nn.Sequential(nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4))
        self.first[1].running_mean.normal_()
        self.eval()

    def forward(self, x):
        x = self.first(x)
        return self.head((x + self.second(x)).relu())


class Split(nn.Module):
    """TOSA has no topk, so there is a partition on each side of it."""

    def __init__(self):
        super().__init__()
        self.before, self.after = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 2, 1)

    def forward(self, x):
        return self.after(self.before(x).topk(2).values).tanh()


class Accumulator(nn.Module):
    def __init__(self, initial):
        super().__init__()
        self.layer = nn.Conv1d(2, 2, 1)
        self.register_buffer("total", torch.full((1, 2, 4), initial))

    def forward(self, x):
        self.total.add_(self.layer(x).sigmoid())
        return self.total * 2


def stock_export(module, inputs, path, profile="TOSA-1.0+FP", dynamic_shapes=None):
    """As Arm's own instructions have it. Returns the module that was lowered."""
    spec = TosaCompileSpec(profile)
    if profile.endswith("+INT"):
        quantizer = TOSAQuantizer(spec).set_global(get_symmetric_quantization_config())
        observed = prepare_pt2e(torch.export.export(module, inputs).module(check_guards=False), quantizer)
        observed(*inputs)
        module = convert_pt2e(observed)
    edge = to_edge_transform_and_lower(
        torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes),
        partitioner=[TOSAPartitioner(spec)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    path.write_bytes(edge.to_executorch().buffer)
    return module


def load(path):
    method = Runtime.get().load_program(path).load_method("forward")
    return lambda *inputs: method.execute(inputs)


def partitions(path):
    """The backend and the bytes of each."""
    program = deserialize_pte_binary(path.read_bytes()).program
    delegates = program.execution_plan[0].delegates
    return [(delegate.id, program.backend_delegate_data[delegate.processed.index].data) for delegate in delegates]


def replace_once(path, old, new):
    content = path.read_bytes()
    assert content.count(old) == 1 and len(old) == len(new)
    path.write_bytes(content.replace(old, new))


def relative_error(found, expected):
    assert found.shape == expected.shape
    return float((found - expected).norm() / expected.norm())
