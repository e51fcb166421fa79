"""The gate: how well the claims cover the plan, and what to do where they do not."""
