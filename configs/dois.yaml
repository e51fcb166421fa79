# Whether each DOI of a list is open, and its PDF if it is. Run it with `dcrawl run FILE`.
name: my-dois
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: access
    kind: api
    preset: unpaywall
    each:
      file: dois.txt          # Beside this file, with a DOI on each line...
      regex: '10\.\d+/\S+'    # ...bare, or after `doi:` or `https://doi.org/`.
    params:
      email: ${env:EMAIL}     # Unpaywall requires your own address.

  - name: papers
    kind: site
    each: {source: access, field: pdf}
    max_depth: 0
