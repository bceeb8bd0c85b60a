"""Self-contained pages: no scripts, and nothing fetched."""
