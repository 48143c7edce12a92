"""What views are made of, and how they reach a browser or a file."""
