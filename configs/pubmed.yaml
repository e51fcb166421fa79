# A PubMed search of any size. Run it with `dcrawl run FILE`.
name: my-pubmed
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: articles
    kind: api
    preset: pubmed            # It gets past the cap of 9,999 by asking for fewer days at a time.
    params:
      term: "malaria[MeSH Terms]"
      # api_key: ${NCBI_API_KEY}
    incremental: {start: 1990-01-01, overlap: 2d}   # Later runs ask only for new entries.
    max_pages: null
