"""A copy of a hostile page that can be shown: it runs nothing and asks for nothing."""
