"""The child process that runs torch, and how Slicer talks to it. Needs neither slicer nor qt."""
