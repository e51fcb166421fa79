about:
  title: Unpaywall, for one DOI at a time
  use: "`each` with DOIs, and `params: {email: ...}`"
  needs: [params.email]
  limit: 100,000 requests a day.
  notes: An unknown DOI, such as any of DataCite's, is a `not_found` blocker. There are no abstracts.
  checked: recorded replies
url: https://api.unpaywall.org/v2/{{value}}
terms: https://unpaywall.org/products/api
source_type: paper
min_delay: 0.87
error: error && message
key: lower(doi)
fields:
  doi: lower(doi)
  title: strip_tags(title)
  authors: {path: "z_authors[].not_null(raw_author_name, join(' ', [given, family][?@]))", type: list}
  year: {path: year, type: int}
  venue: journal_name
  abstract: abstract
  link: doi_url
  is_open: {path: is_oa, type: bool}
  open_status: oa_status
  open_link: best_oa_location.url
  pdf: best_oa_location.url_for_pdf
