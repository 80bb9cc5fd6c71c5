"""Where and how networks run: device, precision, tiles and progress."""
