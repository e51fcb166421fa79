# A paged listing, read into typed columns in records/products. Run it with `dcrawl run FILE`.
name: my-listing
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: products
    kind: site
    urls:
      - http://localhost:8000/products    # Put the listing's first page here.
    next_page: a.next         # The link to the next page. It costs no depth...
    max_depth: 0              # ...so this follows no other link.
    max_pages: 500
    rows: .product            # Each match is one record.
    key: link                 # The field that identifies a record from one run to the next.
    deletions: true           # A product that a whole pass no longer has is deleted.
    fields:                   # CSS selectors, within a row.
      name: h2
      link: {css: "a::attr(href)", type: url}
      price: {css: .price, type: float}           # Add `locale: de` for 1.299,00.
      in_stock: {css: .stock, type: int, regex: '\d+'}
      tags: {css: .tag, type: list}
