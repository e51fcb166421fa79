"""The links that every screen has. Each is a path and its label."""

MAIN = [
    ("/", "Library"),
]
# A collection's tabs. Each is given the collection's name as `c`.
TABS = [
    ("/collection", "Overview"),
    ("/data", "Data"),
]
