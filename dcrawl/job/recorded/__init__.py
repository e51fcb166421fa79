"""A job as folders and approvals record it, perhaps by an earlier version of dcrawl."""
