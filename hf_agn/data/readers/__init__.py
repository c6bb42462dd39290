"""Reading users' files, a module for each format."""
