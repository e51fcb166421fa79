"""`ask`: searching the web for a question, and having a model propose, review and write up the evidence."""
