"""The catalogue, the weight files and their cards."""
