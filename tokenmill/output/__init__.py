"""The output folder: holding it, bringing it up to date, and publishing it whole."""
