about:
  title: A Lemmy server's posts
  use: "`base_url`, and `params: {community_name: ...}`"
  needs: [base_url or url]
  limit: Each server's own; Lemmy's robots.txt asks for 60 s.
  notes: This is the API of version 0.19, which later versions keep.
  checked: documentation
url: http://localhost/api/v3/post/list
source_type: community
min_delay: 1
params: {limit: 50, sort: New}
records: posts
error: error
throttled: error == 'rate_limit_error'
key: post.ap_id || post.id
volatile: [creator, community]
paginate: {type: cursor, param: page_cursor, path: next_page}
fields:
  title: post.name
  author: creator.name
  community: community.name
  published: {path: post.published, type: timestamp}
  text: post.body
  link: post.url || post.ap_id
