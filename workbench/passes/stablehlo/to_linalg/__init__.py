"""What `stablehlo-legalize-to-linalg` does before and after jaxlib's pass of that name."""
