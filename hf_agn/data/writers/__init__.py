"""Writing rows to a file, a module for each format that needs one."""
