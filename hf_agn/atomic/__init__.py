"""Writing outputs so that they appear whole, and so that nothing else is lost."""
