about:
  title: Open Library's search for works
  use: "`params: {q: ...}`"
  limit: Three requests a second with `contact`. For bulk, use its dumps.
  checked: documentation
url: https://openlibrary.org/search.json
robots: not_applicable
terms: https://openlibrary.org/developers/api
source_type: secondary
min_delay: 1
params: {limit: 100, fields: "key,title,author_name,first_publish_year,isbn,language,subject,edition_count"}
records: docs
total: numFound
error: error || detail || message
key: key
paginate: {type: offset, param: offset}
fields:
  title: title
  authors: {path: author_name, type: list}
  year: {path: first_publish_year, type: int}
  link: join('', ['https://openlibrary.org', key])
  isbn: {path: isbn, type: list}
  subjects: {path: subject, type: list}
