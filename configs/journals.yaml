# Crossref's works for each journal in a spreadsheet. Run it with `dcrawl run FILE`.
name: my-journals
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: works
    kind: api
    preset: crossref
    each:
      file: journals.xlsx     # Beside this file. CSV works too.
      column: ISSN
    params:
      filter: "issn:{{value}},from-index-date:{{since:%Y-%m-%d}}"
    incremental: {start: 2020-01-01, overlap: 1d}   # Later runs ask only for what was indexed since the last.
    max_pages: null
