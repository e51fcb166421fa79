# An OAI-PMH repository's records, and then each one's files. Run it with `dcrawl run FILE`.
name: my-repository
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: records
    kind: oai
    url: http://localhost:8000/oai          # `dcrawl probe URL` lists its sets and formats.
    # set: theses
    # from: 2020-01-01        # Later runs ask only for what has changed since the last.

  - name: files
    kind: site
    each:
      source: records         # Its new and changed rows, and those that failed last time.
      field: identifier       # A record's identifiers often include its landing page or file...
      regex: '^https?://\S+'  # ...besides DOIs and citations, which this leaves out.
    max_depth: 1              # Go on from a landing page...
    allow: ['\.pdf($|\?)']    # ...but only to its PDFs.
    max_pages: null
