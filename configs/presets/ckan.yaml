about:
  title: The datasets of a CKAN portal
  use: "`base_url`, and `params: {q: ..., fq: ...}`"
  needs: [base_url or url]
  limit: Each portal's own; CKAN's robots.txt asks for 10 s.
  notes: >-
    CKAN's own robots.txt disallows `/api/`. If the portal's terms invite API clients, add `robots: not_applicable` and `terms`.
  checked: documentation
url: http://localhost/api/3/action/package_search
source_type: dataset
min_delay: 1
params: {rows: 500, sort: "metadata_created asc, name asc"}
records: result.results
total: result.count
error: "!success && error"
key: id
paginate: {type: offset, param: start}
fields:
  name: name
  title: title
  description: notes
  organization: organization.title
  license_id: license_id
  modified: {path: metadata_modified, type: timestamp}
  tags: {path: "tags[].name", type: list}
  files: {path: "resources[].url", type: list}
