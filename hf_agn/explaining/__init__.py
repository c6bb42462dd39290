"""Why a model gave an answer, and the pages that show it."""
