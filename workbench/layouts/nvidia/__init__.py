"""The fragments in which the lanes of a warp hold a matrix for NVIDIA's tensor cores."""
