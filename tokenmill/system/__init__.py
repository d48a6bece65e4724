"""The process and its machine: cores, memory, children and the terminal."""
