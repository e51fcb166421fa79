"""Records and their typed fields, from pages and from the replies of APIs."""
