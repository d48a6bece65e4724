"""Finding the input files, grouping them into shards, and reading their documents."""
