"""The lowering that both back ends share: from plain-data IR to scalar loops in the llvm dialect.

No upstream pass takes part, so none of their faults can. Vectors and tensors are `data.Tile`s,
which emit code only for the elements asked of them; a `team.Team` spreads those loops over threads;
a `machine.Machine` supplies what differs between the CPU and the GPU.
"""
