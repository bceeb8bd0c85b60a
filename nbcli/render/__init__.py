"""Results to text, JSON, CSV and HTML."""
