"""One public post by its URL: through its platform's open API, or else through a web archive."""
