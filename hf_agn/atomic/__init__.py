"""Write outputs atomically: each appears whole or not at all, and no other file is lost."""
