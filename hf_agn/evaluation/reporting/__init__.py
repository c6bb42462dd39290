"""Presenting the metrics: the HTML report, its verdict, and the caveats."""
