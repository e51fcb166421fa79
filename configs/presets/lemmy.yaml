about:
  title: A Lemmy server's posts
  use: "`base_url`, and `params: {community_name: ...}`"
  needs: [base_url or url]
  limit: Each server's own; Lemmy's robots.txt asks for 60 s.
  notes: >-
    This is the API of version 0.19. Version 1.0 keeps it, but has no cursor there and only ten pages, so a listing of
    more than 500 posts ends `stalled`, and nothing is deleted. Its robots.txt disallows `/api`; if the server's terms
    invite API clients, add `robots: not_applicable` and `terms`.
    Votes and comments make no new version, so their counts in `data` are as they were first seen;
    `compare: null` keeps each count.
  checked: >-
    the server's source, of 0.19 and of the work towards 1.0, for the cursor, the ten pages and robots.txt. The released
    1.0 may differ.
url: http://localhost/api/v3/post/list
source_type: community
min_delay: 1
params: {limit: 50, sort: New}
records: posts
error: error
throttled: error == 'rate_limit_error'
key: post.ap_id || post.id
volatile: [creator, community]
compare: not_null(comment, post).[name, body, content, url, alt_text, nsfw, deleted, removed]
newest_first: true
paginate: {type: cursor, param: page_cursor, path: next_page, page_param: page}
when:
  - params: {sort: '(?!New$).+'}
    use: {newest_first: false}
fields:
  title: post.name
  author: creator.name
  community: community.name
  published: {path: post.published, type: timestamp}
  text: post.body
  link: post.url || post.ap_id
