"""XeGPU's layouts and slices."""
