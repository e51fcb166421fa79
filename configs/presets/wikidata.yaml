about:
  title: Wikidata's SPARQL service
  use: "`params: {query: ...}`, and `contact`, which it requires; `fields: {label: itemLabel.value}` makes columns."
  needs: [params.query]
  limit: 60 s of query time and 30 failed queries a minute.
  notes: >-
    A run without `contact` draws a warning. It has no paging, so slice a large query with `each`. A query may take 60 s; one that runs out of time is a blocker,
    and is not asked again. Scholarly articles are at `base_url: query-scholarly.wikidata.org`.
  checked: >-
    its documentation, for the limits and `contact`. The form of a time-out is only its users' report.
url: https://query.wikidata.org/sparql
robots: not_applicable
terms: https://www.wikidata.org/wiki/Wikidata:Data_access
source_type: dataset
license: CC0-1.0
min_delay: 1
max_connections: 1
min_timeout: 65
headers: {Accept: application/sparql-results+json}
records: results.bindings
error: error.info
throttled: error.code == 'maxlag'
faults: [{text: 'java\.util\.concurrent\.TimeoutException|QueryTimeoutException', means: final}]
