"""What a server needs to work in a folder of jobs and collections: bounds, a listing, and runs in the background."""
