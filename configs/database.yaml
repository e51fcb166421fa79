# The rows of an SQL query, read into records/boats. The database is only read. Run it with `dcrawl run FILE`.
name: my-database

sources:
  - name: boats
    kind: database
    url: sqlite:///shop.db    # Beside this file. For a server write "${DB}", and set DB to postgresql://... or mysql://...
    query: |
      SELECT id, name, price
      FROM boats
      ORDER BY id
    key: id                   # The column that identifies a row.
    max_rows: 10000           # A longer result is a blocker.
    timeout: 30               # Seconds.
    fields:                   # Typed columns, named as the query's. `data` always has the whole row.
      name: {type: string}
      price: {type: float}
