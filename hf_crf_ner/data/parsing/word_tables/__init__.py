"""Tables of words and tags: how one is laid out, which columns matter, and its rows."""
