"""Measuring noise, and simulating it."""
