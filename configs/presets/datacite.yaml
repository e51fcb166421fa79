about:
  title: DataCite DOIs
  use: "`params: {query: ..., client-id: ..., prefix: ...}`"
  limit: 500 requests in five minutes, or 1,000 with an email in `contact`.
  notes: Its `next` link drops parameters, so only the cursor is taken from it.
  checked: documentation
url: https://api.datacite.org/dois
terms: https://support.datacite.org/docs/api
source_type: dataset
min_delay: 0.6
params: {"page[size]": 500}
records: data
total: meta.total
error: errors
key: lower(id)
paginate: {type: cursor, param: "page[cursor]", start: 1, path: links.next, from_url: true}
fields:
  doi: lower(id)
  title: attributes.titles[0].title
  authors: {path: "attributes.creators[].name", type: list}
  year: {path: attributes.publicationYear, type: int}
  venue: attributes.container.title || attributes.publisher.name || attributes.publisher
  abstract: strip_tags(attributes.descriptions[?descriptionType == 'Abstract'] | [0].description)
  link: attributes.url
  type: attributes.types.resourceTypeGeneral
