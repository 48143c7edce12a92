"""Tests in real JupyterLab. A package, so that its browser stops when its tests are done."""
