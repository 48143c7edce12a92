"""Decodes the types and attributes of single dialects. Nothing here gives an op a meaning."""
