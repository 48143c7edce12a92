"""The llvm dialect. A pointer is an int64 address, and a struct or an array an `Aggregate`."""
