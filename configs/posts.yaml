# Single public posts, watched for edits and deletion. Run it with `dcrawl run FILE`, and again to see what changed.
name: my-posts
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: posts
    kind: post
    urls:                     # Mastodon, Bluesky, Lemmy and Hacker News by their APIs; any other by a web archive.
      - http://localhost:8000/@harbour/109348203948
