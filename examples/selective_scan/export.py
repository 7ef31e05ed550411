"""Writes mamba.onnx for docs/tutorial.md: a small Mamba layer, whose scan PyTorch unrolls."""

from pathlib import Path

import torch

STEPS, CHANNELS, STATES = 6, 24, 4


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.to_delta = torch.nn.Linear(CHANNELS, CHANNELS)
        self.to_b = torch.nn.Linear(CHANNELS, STATES)
        self.to_c = torch.nn.Linear(CHANNELS, STATES)
        self.a = torch.nn.Parameter(-torch.rand(CHANNELS, STATES))

    def forward(self, x):
        delta, b, c = torch.sigmoid(self.to_delta(x)), self.to_b(x), self.to_c(x)
        decay = torch.exp(delta[..., None] * self.a)
        drive = (delta * x)[..., None] * b[:, :, None]
        h, ys = drive[:, 0], []
        for t in range(STEPS):
            h = decay[:, t] * h + drive[:, t] if t else h
            ys.append((h * c[:, t, None]).sum(-1))
        return torch.stack(ys, 1)


if __name__ == "__main__":
    torch.manual_seed(0)
    program = torch.onnx.export(
        Layer().eval(),
        (torch.zeros(2, STEPS, CHANNELS),),
        input_names=["x"],
        output_names=["y"],
        dynamic_shapes={"x": {0: "batch"}},
    )
    model = program.model_proto
    for each in (model.graph, *model.graph.node, *model.graph.value_info):
        del each.metadata_props[:]  # They hold the paths of the source files.
    Path(__file__).with_name("mamba.onnx").write_bytes(model.SerializeToString())
