about:
  title: DataCite DOIs
  use: "`params: {query: ..., client-id: ..., prefix: ...}`"
  limit: 500 requests in five minutes, or 1,000 with an email in `contact`.
  notes: >-
    Its cursor ignores `sort` and goes from the oldest DOI. So a source with `sort` that sets `max_records` or `max_pages`
    is paged by number, which reaches 10,000; `paginate: {type: cursor}` keeps the cursor.
  checked: >-
    its documentation, and its server's source for the cursor's order and the cap. The limits are only its users'
    reports.
url: https://api.datacite.org/dois
terms: https://support.datacite.org/docs/api
source_type: dataset
min_delay: 0.6
params: {"page[size]": 500}
records: data
total: meta.total
total_may_move: true
error: errors
key: lower(id)
paginate: {type: cursor, param: "page[cursor]", start: 1, path: links.next, from_url: true}
when:
  - params: {sort: '.+'}
    limited: true
    use: {paginate: {type: page, param: "page[number]", cap: 10000}}
fields:
  doi: lower(id)
  title: attributes.titles[0].title
  authors: {path: "attributes.creators[].name", type: list}
  year: {path: attributes.publicationYear, type: int}
  venue: attributes.container.title || attributes.publisher.name || attributes.publisher
  abstract: strip_tags(attributes.descriptions[?descriptionType == 'Abstract'] | [0].description)
  link: attributes.url
  type: attributes.types.resourceTypeGeneral
