"""Tasks: the unit of parallel work, which is checksummed and never done twice."""
