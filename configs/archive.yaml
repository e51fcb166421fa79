# A site as a web archive saw it, once a year. Run it with `dcrawl run FILE`.
name: my-archive
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: history
    kind: archive
    provider: wayback         # Or commoncrawl; or files, with `paths: ["*.warc.gz"]`.
    base_url: http://localhost:8000    # Remove this line to use the Wayback Machine.
    match: example.org/*      # One URL, a prefix, or a domain as *.example.org.
    from: 2010
    captures: yearly          # Or latest, monthly, all.
    max_pages: 100            # Captures in each run; the next run goes on.
