"""The compiled loops. Nothing else imports Numba, and nothing here knows of files or settings."""
