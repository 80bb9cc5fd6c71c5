"""The module panel, one file a section."""
