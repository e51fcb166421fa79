# References for a mixed list of DOIs, PMIDs, arXiv ids and ISBNs, one on each line of identifiers.txt, beside this file.
# `dcrawl run FILE`, then `dcrawl cite out/my-references --style apa`.
name: my-references
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: dois                # 10.1234/abc, doi:10.1234/abc or https://doi.org/10.1234/abc
    kind: api
    preset: crossref
    each:
      file: identifiers.txt
      shared: true            # Each source takes the lines that its regex fits. A line that none takes is an error.
      regex: '(?i)^(?:doi:?\s*|(?:https?://)?(?:dx\.)?doi\.org/)?(10\.\d{4,9}/\S+)$'
    url: /works/{{value}}
    records: message
    params: {rows: null}
    total: null
    paginate: null

  - name: pmids               # 12345678, PMID: 12345678 or its address
    kind: api
    preset: pubmed
    each:
      file: identifiers.txt
      shared: true
      regex: '(?i)^(?:pmid:?\s*|https?://pubmed\.ncbi\.nlm\.nih\.gov/)?([1-9]\d{0,7})/?$'
    params: {term: "{{value}}[pmid]"}

  - name: preprints           # 2101.00001, arXiv:hep-th/9901001v2 or its address
    kind: api
    preset: arxiv
    each:
      file: identifiers.txt
      shared: true
      regex: '(?i)^(?:arxiv:?\s*|https?://arxiv\.org/(?:abs|pdf)/)?((?:\d{4}\.\d{4,5}|[a-z.-]+/\d{7})(?:v\d+)?)(?:\.pdf)?$'
    params: {id_list: "{{value}}"}

  - name: books               # 10 or 13 digits, with or without hyphens and the word ISBN
    kind: api
    preset: openlibrary
    each:
      file: identifiers.txt
      shared: true
      regex: '(?i)^(?:isbn(?:-1[03])?:?\s*)?((?:97[89]-?)?(?:\d-?){9}[\dX])$'
    params: {q: "isbn:{{value}}"}
