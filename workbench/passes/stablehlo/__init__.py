"""What the StableHLO passes share. Only `editor` touches MLIR; the analyses read plain data."""
