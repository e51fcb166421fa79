"""RTF. Libraries for it run exponents into their bases, and leave out notes or the cells of tables."""
