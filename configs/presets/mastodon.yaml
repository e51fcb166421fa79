about:
  title: A Mastodon server's public timeline
  use: "`base_url`; for a hashtag, also `url: /api/v1/timelines/tag/NAME`"
  needs: [base_url or url]
  limit: 300 paged requests in fifteen minutes.
  notes: >-
    It goes back from the newest post, and each later run first takes the posts that are new. A server may want a token,
    or answer with an empty list if the timeline is off.
    Likes, boosts, votes and changes to an account make no new version; `compare: null` keeps a post's counts.
  checked: >-
    its documentation, for paging and its order. The limit is from a version of its source of uncertain date.
url: http://localhost/api/v1/timelines/public
source_type: community
min_delay: 3
params: {limit: 40}
error: error
key: id
deletions: false
volatile: [account]
compare: >-
  not_null(reblog, @).[content, spoiler_text, edited_at, visibility, sensitive, media_attachments[].[id, description],
  poll.options[].title]
newest_first: true
paginate: {type: link_header}
fields:
  author: account.acct
  published: {path: created_at, type: timestamp}
  text: strip_tags(content)
  language: language
  link: url
  tags: {path: "tags[].name", type: list}
