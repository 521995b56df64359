"""The HTML error report, and the table and plot of a comparison."""
