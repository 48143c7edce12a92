"""One file a dialect. Each is found by its presence here, and registers with `frame.lowers`."""
