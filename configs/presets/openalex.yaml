about:
  title: OpenAlex works
  use: "`params: {filter: ..., search: ...}`; add `api_key: ${NAME}` for a larger budget."
  limit: 1,000 credits a day without a key and 10,000 with one; a list page costs 1, and a search 10.
  notes: >-
    The filters on `updated_date` and `created_date` need a paid plan; without one they are an `api_error`. A key's
    prepaid credit is drawn on once the day's budget is spent; bound that with `max_pages`.
  checked: >-
    recorded replies, and its source for the cursor and the budget's headers. That no allowance is shown while it draws
    on credit is from its users' recordings.
url: https://api.openalex.org/works
terms: https://openalex.org/OpenAlex_termsofservice.pdf
source_type: paper
license: CC0-1.0
min_delay: 0.1
params: {per_page: 100}
records: not_null(results, (id || doi) && @)
total: meta.count
error: error && join(' - ', [error, message || ''])
final: error == 'Plan upgrade required'
key: id || doi
volatile: [relevance_score]
paginate: {type: cursor, param: cursor, start: "*", path: meta.next_cursor}
fields:
  doi: {path: lower(doi), regex: '10\..+'}
  title: strip_tags(title)
  authors: {path: "authorships[].author.display_name", type: list}
  year: {path: publication_year, type: int}
  venue: primary_location.source.display_name
  abstract: uninvert(abstract_inverted_index)
  link: primary_location.landing_page_url || doi || id
  type: type
  cited_by: {path: cited_by_count, type: int}
  open_link: open_access.oa_url
