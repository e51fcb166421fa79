# A paged JSON API, read into records/items. Run it with `dcrawl run FILE`.
name: my-api
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: items
    kind: api
    url: http://localhost:8000/api/items    # `dcrawl probe URL` suggests the next four keys.
    records: results          # The path to the list in each reply.
    key: id                   # The path to what identifies a record.
    total: count              # The path to the promised count, so that a short listing is noticed.
    paginate: {type: next_url, path: next}
    max_pages: null           # The default is 50 in each run.
    fields:                   # Typed columns. `data` always has the whole record.
      title: title
      price: {path: price.amount, type: float}
      updated: {path: updated_at, type: timestamp}
