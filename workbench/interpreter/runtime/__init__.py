"""Functions that programs declare and the interpreter supplies."""
