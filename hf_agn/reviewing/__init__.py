"""Looking into the rows themselves: `inspect`, `review` and wrong labels."""
