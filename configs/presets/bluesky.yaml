about:
  title: One account's posts on Bluesky
  use: "`params: {actor: ...}`"
  needs: [params.actor]
  limit: None is published for this host; account servers allow 3,000 requests in five minutes.
  notes: >-
    A post whose author or reposter has the label `!no-unauthenticated` is an opt-out, which `access.opt_outs: skip`
    leaves out. A post that another quotes or answers stays in that one's `data`. Its search is meant for people and
    refuses anonymous paging, so it has no preset.
    A like makes no new version, so `likes` is as it was first seen; `compare: null` keeps each count.
  checked: >-
    its documentation and its source, for paging and the label. No limit could be confirmed.
url: https://public.api.bsky.app/xrpc/app.bsky.feed.getAuthorFeed
terms: https://docs.bsky.app/docs/support/developer-guidelines
source_type: community
min_delay: 0.1
params: {limit: 100}
records: feed
error: error && join(' - ', [error, message || ''])
key: join(' ', [post.uri, reason.by.did][?@])
opt_out: "[post.labels, post.author.labels, reason.by.labels][] | [?val == '!no-unauthenticated' && !neg].val"
compare: post.record
newest_first: true
paginate: {type: cursor, param: cursor, path: cursor}
fields:
  author: post.author.handle
  published: {path: post.record.createdAt, type: timestamp}
  text: post.record.text
  uri: post.uri
  likes: {path: post.likeCount, type: int}
