about:
  title: CORE works
  use: "`params: {q: ...}`; add `headers: {Authorization: \"Bearer ${NAME}\"}` for a larger quota."
  needs: [params.q]
  limit: About ten requests a minute and 100 a day without a key; accounts of this differ.
  notes: A query reaches 10,000 results. For more, use `each` with years and `yearPublished`.
  checked: documentation
url: https://api.core.ac.uk/v3/search/works/
terms: https://core.ac.uk/terms
source_type: paper
min_delay: 6
params: {limit: 100, exclude: fullText}
records: results
total: totalHits
error: "!totalHits && message"
key: id
paginate: {type: offset, param: offset}
fields:
  doi: lower(doi)
  title: title
  authors: {path: "authors[].name", type: list}
  year: {path: yearPublished, type: int}
  venue: journals[0].title || publisher || null
  abstract: abstract
  link: links[?type == 'display'] | [0].url
  pdf: downloadUrl || null
