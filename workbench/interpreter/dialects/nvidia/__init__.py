"""NVIDIA's tensor cores and asynchronous copies, in the nvgpu dialect and in NVVM."""
