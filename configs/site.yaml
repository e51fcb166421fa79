# A bounded crawl of one site. Check it with `dcrawl check FILE`, and run it with `dcrawl run FILE`.
# Commented keys show their defaults. Relative paths are relative to this file.
name: my-site
# output: out/my-site
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

politeness:
  delay: 1.0                  # Least seconds between requests to a host. A longer Crawl-delay wins.

sources:
  - name: pages
    kind: site
    urls:
      - http://localhost:8000/    # Put your own here.
    max_depth: 2              # Links to follow from those URLs.
    max_pages: 100            # For each run; the next run goes on from there. null is no limit.
    # sitemaps: []            # Sitemap URLs, or `auto`.
    # allow: []               # Follow only links that match one of these expressions, such as ['/docs/'].
    # deny: []                # Never follow links that match one of these, such as ['\.zip$'].
    # follow_external: false
