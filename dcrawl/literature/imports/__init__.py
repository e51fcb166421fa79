"""RIS, BibTeX and MEDLINE files, as databases and reference managers export them."""
