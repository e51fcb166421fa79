about:
  title: Crossref works
  use: "`params: {query: ..., filter: ...}`; a text query stays ranked only with `sort: score`."
  limit: One list a second, on one connection. With an email in `contact`, three; then set `min_delay` to 0.34.
  notes: >-
    For changes only: `filter: from-index-date:{{since:%Y-%m-%d}},until-index-date:{{now:%Y-%m-%d}}`. Its cursor refuses
    to sort by date of publication, so that is paged by offset, which reaches 10,000 works.
  checked: >-
    recorded replies, from before its cursors changed in August 2026. The refused sorts and the moving total are only
    its users' reports.
url: https://api.crossref.org/works
terms: https://www.crossref.org/documentation/retrieve-metadata/rest-api/
source_type: paper
min_delay: 1
max_connections: 1
params: {rows: 500}
records: message.items
total: message."total-results"
total_may_move: true
error: status == 'failed' && message
key: lower(DOI)
volatile: [score, indexed]
paginate: {type: cursor, param: cursor, start: "*", path: message."next-cursor"}
when:
  - params: {sort: 'issued|published(-print|-online)?'}
    use: {paginate: {type: offset, param: offset, cap: 10000}}
fields:
  doi: lower(DOI)
  title: strip_tags(title[0])
  authors: {path: "author[].not_null(name, join(' ', [given, family][?@]))", type: list}
  year: {path: 'issued."date-parts"[0][0]', type: int}
  venue: '"container-title"[0]'
  abstract: strip_tags(abstract)
  link: URL
  type: type
  publisher: publisher
  issn: {path: ISSN, type: list}
  cited_by: {path: '"is-referenced-by-count"', type: int}
