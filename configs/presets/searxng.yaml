about:
  title: Web search by a SearXNG server
  use: "`base_url`, and `params: {q: ...}`"
  needs: [base_url or url, params.q]
  limit: Each server's own; its optional limiter allows four API requests an hour.
  notes: >-
    Its operator must turn JSON on, or the answer is 403. Its robots.txt disallows searches; for a server of your own, add
    `robots: not_applicable` and `terms`. No results while engines are failing is an `api_error`.
  checked: documentation
url: http://localhost/search
source_type: secondary
min_delay: 1
params: {format: json}
records: results
error: "error || (!results && unresponsive_engines)"
key: url
deletions: false
volatile: [score, positions, engine, engines]
paginate: {type: page, param: pageno, ends_on_repeat: true}
fields:
  title: title
  link: url
  snippet: content
  published: {path: publishedDate, type: timestamp}
