"""Teaching a saved model new rows."""
