"""The project's own passes. `my-pass` is the `Pass` subclass in `my_pass.py`."""
