"""Scoring denoisers against references, and writing the tables and figures."""
