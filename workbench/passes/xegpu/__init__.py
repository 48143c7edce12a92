"""The project's XeGPU passes and their parts."""
