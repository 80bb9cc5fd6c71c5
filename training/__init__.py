"""Training, comparing and evaluating denoisers. Not part of the installed package."""
