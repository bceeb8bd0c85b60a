"""Mail on its way: the filter, sorting folders, learning from them, and the spamd server."""
