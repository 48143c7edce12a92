"""Triton's layouts, as linear layouts. They are worked out here, and need no Triton."""
