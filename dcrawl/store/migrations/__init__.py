"""Reading a folder of an earlier format as it is, and bringing it to the present one.

The state is compared with `state/schema.sql`, and each part with `tables.py`, so a new table, column or index takes
only its declaration there. What a comparison cannot tell, such as a new name, is declared in `formats.py`.
"""
