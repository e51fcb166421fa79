# Your own files, read into documents. They are only read. Run it with `dcrawl run FILE`.
name: my-files

sources:
  - name: papers
    kind: files
    paths:                    # Beside this file. A folder stands for all that is in it.
      - "papers/**/*.pdf"     # ** is any depth of folders. For several types, write *.{pdf,docx}.
    # - "searches/*.ris"      # RIS, BibTeX and MEDLINE files give records, for `dcrawl works`.
