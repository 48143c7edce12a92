"""From a verdict to a bug report: names the rewrite, shrinks the program, and writes the test."""
