"""Claims: checking their quotes, recording them, and working out how each stands."""
