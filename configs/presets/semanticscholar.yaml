about:
  title: Semantic Scholar's bulk search
  use: "`params: {query: ...}`; add `headers: {x-api-key: '${NAME}'}`, as callers without a key often get 429."
  limit: One request a second.
  notes: "For ranked results, up to 1,000: `url: /graph/v1/paper/search` and `paginate: {param: offset, path: next}`."
  checked: recorded replies
url: https://api.semanticscholar.org/graph/v1/paper/search/bulk
terms: https://www.semanticscholar.org/product/api/license
source_type: paper
min_delay: 1
params: {fields: "title,authors,year,venue,abstract,url,externalIds,citationCount,openAccessPdf"}
records: data
total: total
total_is_estimate: true
error: error || message
key: paperId
paginate: {type: cursor, param: token, path: token}
fields:
  doi: lower(externalIds.DOI)
  title: title
  authors: {path: "authors[].name", type: list}
  year: {path: year, type: int}
  venue: venue || null
  abstract: abstract
  link: url
  cited_by: {path: citationCount, type: int}
  pdf: openAccessPdf.url || null
