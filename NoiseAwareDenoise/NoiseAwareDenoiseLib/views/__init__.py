"""The linked views in which a result is compared with its original."""
