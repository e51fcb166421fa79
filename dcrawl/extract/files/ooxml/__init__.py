"""Word and PowerPoint files since 2007.

python-docx and python-pptx pass over list numbers, formulas, text boxes and notes, so the XML is read directly.
"""
