# The entries of feeds, with the page of each. Run it with `dcrawl run FILE`.
name: my-feed
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: news
    kind: feed
    urls:
      - http://localhost:8000/feed.xml      # RSS, Atom or JSON Feed.
    follow: true              # Also collect each entry's page as a document.
