"""`nb serve`: a loaded model behind SpamAssassin's spamd protocol."""
