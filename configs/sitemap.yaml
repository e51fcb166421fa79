# Every page in a site's sitemaps, an hour at a time. Run it with `dcrawl run FILE`, as often as you like.
name: my-corpus
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

limits:
  max_seconds: 3600           # Then the run ends as `partial`, and the next one goes on.

access:
  opt_outs: skip              # Make no rows from pages whose publisher opted out of archiving, mining or AI use.

sources:
  - name: pages
    kind: site
    urls:
      - http://localhost:8000/    # Put your own here.
    sitemaps: auto            # Those in robots.txt, and /sitemap.xml.
    max_depth: 0              # Sitemap entries are depth 0, so no links are followed.
    max_pages: null
