"""MRML nodes to arrays, and arrays to MRML nodes."""
