"""The commands that read a finished output. They need no Beam."""
