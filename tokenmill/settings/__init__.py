"""The options: declaring each once, and checking what a command was given."""
