"""`dcrawl recover`: finding what is damaged in a folder, and rebuilding it from what is left."""
