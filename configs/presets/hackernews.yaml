about:
  title: Hacker News, by Algolia's search
  use: "`params: {query: ..., tags: story}`"
  limit: 10,000 requests an hour.
  notes: >-
    A search reaches 1,000 hits, so it is halved by date until each part fits. A day with more is `truncated`. A vote
    makes no new version, so `points` and `comments` are as they were first seen; `compare: null` keeps each count.
  checked: documentation
url: https://hn.algolia.com/api/v1/search_by_date
terms: https://hn.algolia.com/api
source_type: community
min_delay: 0.36
params: {hitsPerPage: 1000, numericFilters: "created_at_i>={{start:%s}},created_at_i<{{stop:%s}}"}
records: hits
total: nbHits
total_is_estimate: true
error: error || message
key: objectID
volatile: [_highlightResult, updated_at]
compare: "[title, url, story_text, comment_text]"
paginate: {type: page, param: page, start: 0, has_more: "nbPages > sum([page || `0`, `1`])"}
split: {at: 1000, start: 2006-10-01}
fields:
  title: title || story_title
  author: author
  published: {path: created_at, type: timestamp}
  text: strip_tags(story_text || comment_text)
  link: url || join('', ['https://news.ycombinator.com/item?id=', objectID])
  points: {path: points, type: int}
  comments: {path: num_comments, type: int}
