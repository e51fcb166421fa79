"""Text and tables from files that are not web pages, a module for each family of formats."""
