"""The Slicer side of NoiseAwareDenoise. The worker imports this package, so it stays empty."""
