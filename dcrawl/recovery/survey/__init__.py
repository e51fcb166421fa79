"""Finding what is damaged. Nothing here changes the folder."""
