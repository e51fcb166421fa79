"""What one record or document says about the work that it describes."""
