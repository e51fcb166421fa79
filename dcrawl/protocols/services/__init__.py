"""The replies of APIs, OAI-PMH repositories and feeds, and paging through them."""
