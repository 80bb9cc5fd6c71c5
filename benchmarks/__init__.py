"""Measurements of speed, memory and robustness. Run them from the repository root."""
