"""What spares a command from reading all rows. Each of these is derived from the tables, and made again if lost."""
