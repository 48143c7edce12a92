"""The compiled back ends: one shared lowering, then LLVM's JIT or NVVM and PTX."""
