"""Where two tests still look for `dcrawl.demo`."""
