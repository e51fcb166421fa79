# The job that `dcrawl demo` runs, against a sample web that it serves on this machine.
name: demo
politeness:
  delay: 0.1                  # The default is 1 s; this server is our own.
sources:
  - name: notices
    kind: site
    source_type: official
    urls: ["${env:DCRAWL_DEMO_URL}/"]
    sitemaps: auto

  - name: boats
    kind: site
    source_type: dataset
    urls: ["${env:DCRAWL_DEMO_URL}/boats?page=1"]
    max_depth: 0
    next_page: a.next
    rows: tr.boat
    key: mark
    fields:
      mark: td:nth-child(1)
      name: td:nth-child(2)
      length_m: {css: "td:nth-child(3)", type: float, regex: '[\d.]+'}
      yearly_fee: {css: "td:nth-child(4)", type: float}
      registered: {css: "td:nth-child(5)", type: date}

  - name: tides
    kind: api
    source_type: dataset
    url: ${env:DCRAWL_DEMO_URL}/api/readings
    records: readings
    total: count
    key: day
    paginate: {type: page}
    fields:
      date: {path: day, type: date}
      high_water_m: {path: high_water.metres, type: float}

  - name: surveys
    kind: oai
    source_type: paper
    url: ${env:DCRAWL_DEMO_URL}/oai
    fields: {title: .//dc:title, year: {path: .//dc:date, type: int}}

  - name: news
    kind: feed
    source_type: official
    urls: ["${env:DCRAWL_DEMO_URL}/feed.xml"]

  - name: history
    kind: archive
    provider: wayback
    base_url: ${env:DCRAWL_DEMO_URL}
    match: old-harbour.example/*
    captures: yearly
