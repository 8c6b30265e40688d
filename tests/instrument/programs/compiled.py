"""A model that torch.compile has compiled before it is traced. Usage: compiled.py MODE [TRACE]

With TRACE it records itself. Without, it knows nothing of warpstack, and has a profiler range.
"""

import sys

import torch

mode, *path = sys.argv[1:]
if path:
    import warpstack


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.RMSNorm(1024)
        self.mlp = torch.nn.Sequential(torch.nn.Linear(1024, 2048), torch.nn.SiLU(), torch.nn.Linear(2048, 1024))

    def forward(self, x):
        return x + self.mlp(self.norm(x))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(*(Block() for _ in range(3)))
        self.head = torch.nn.Linear(1024, 512, bias=False)

    def forward(self, x):
        return self.head(self.layers(x)).softmax(-1)


model = torch.compile(Model().bfloat16().cuda(), mode=mode)
tokens = torch.randn(64, 1024).bfloat16().cuda()
with torch.no_grad():
    for _ in range(3):
        expected = model(tokens).cpu()
    with warpstack.trace(path[0], model, "layers.?", only_layers=True) if path else torch.cuda.profiler.profile():
        result = model(tokens)
print("same", torch.equal(result.cpu(), expected))
