"""The HTML error report."""
