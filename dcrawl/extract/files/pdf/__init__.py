"""PDF: text by PDFium, and tables by pdfplumber."""
