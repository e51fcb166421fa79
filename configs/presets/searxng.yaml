about:
  title: Web search by a SearXNG server
  use: "`base_url`, and `params: {q: ...}`"
  needs: [base_url or url, params.q]
  limit: Each server's own; its optional limiter allows four API requests an hour.
  notes: >-
    Its operator must turn JSON on, or the answer is 403. Its robots.txt disallows searches; for a server of your own, add
    `robots: not_applicable` and `terms`. No results while an engine is failing is an `api_error` on the first page,
    and the end, with a warning, on a later one. Its limiter wants `Accept-Language`, which is also the default `language`.
  checked: >-
    its documentation, and its source for the limiter and failing engines. A server may also refuse programs outright.
url: http://localhost/search
source_type: secondary
min_delay: 1
params: {format: json}
headers: {Accept-Language: en}
records: results
error: "error || (!results && unresponsive_engines)"
faults: [{status: 200, text: unresponsive_engines, means: end}]
key: url
deletions: false
volatile: [score, positions, engine, engines]
paginate: {type: page, param: pageno, ends_on_repeat: true}
fields:
  title: title
  link: url
  snippet: content
  published: {path: publishedDate, type: timestamp}
