about:
  title: Web search by Tavily
  use: "`body: {query: ...}`, and a key in `TAVILY_API_KEY`"
  needs: [body.query]
  limit: 100 requests a minute with a development key, and 1,000 free credits a month.
  notes: It has no paging. Once the plan's credits are spent, the other inputs are left for the next run.
  checked: >-
    its documentation, and its client for the statuses. That 432 and 433 mean a spent quota, and the limits, are only
    its users' reports.
url: https://api.tavily.com/search
terms: https://www.tavily.com/terms
source_type: secondary
min_delay: 0.6
method: POST
headers: {Authorization: "Bearer ${TAVILY_API_KEY}"}
body: {max_results: 20}
records: results
error: detail.error || detail
faults: [{status: [432, 433], means: spent}]
key: url
deletions: false
volatile: [score]
fields:
  title: title
  link: url
  snippet: content
