about:
  title: arXiv's query API
  use: "`params: {search_query: ...}` or `id_list`"
  needs: [params.search_query or params.id_list]
  limit: One request in three seconds, on one connection, over all your machines.
  notes: >-
    A query reaches 10,000 to 30,000 results. For more, use `each` with dates and
    `submittedDate:[{{start:%Y%m%d}}0000 TO {{end:%Y%m%d}}2359]`, or its OAI-PMH endpoint. A paper's key
    leaves out its version, so a revision is a change, unless `id_list` names versions; if `each` does, set
    `key_suffix: null`. A paper that a folder already has under a key with its version keeps that key.
  checked: >-
    recorded replies, for its records, paging, errors and versioned ids. That it throttles with an empty 406 is only its
    users' report.
url: https://export.arxiv.org/api/query
robots: not_applicable
terms: https://info.arxiv.org/help/api/tou.html
source_type: paper
min_delay: 3
max_connections: 1
params: {max_results: 200, sortBy: submittedDate, sortOrder: ascending}
records: entry
total: opensearch:totalResults
error: entry[contains(id, '/api/errors')]/summary
faults: [{status: 406, means: throttled}]
key: id
key_suffix: 'v\d+'
paginate: {type: offset, param: start}
when:
  - params: {id_list: '.*v\d.*'}
    use: {key_suffix: null}
fields:
  doi: {path: doi, item: "translate(., 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')"}
  title: title
  authors: {path: author/name, type: list}
  year: {path: published, regex: '^\d{4}', type: int}
  venue: journal_ref
  abstract: summary
  link: link[@rel='alternate']/@href
  published: {path: published, type: timestamp}
  categories: {path: category/@term, type: list}
  pdf: link[@title='pdf']/@href
