# A GraphQL listing with a token, and a detail request for each record. Run it with `dcrawl run FILE`.
name: my-graphql
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

sources:
  - name: projects
    kind: api
    url: &endpoint http://localhost:8000/graphql
    method: POST
    headers: &token {Authorization: "Bearer ${API_TOKEN}"}    # Read from the environment, and masked in every output.
    body:
      query: |
        query ($after: String) {
          projects(first: 100, after: $after) { totalCount nodes { id name } pageInfo { endCursor hasNextPage } }
        }
    records: data.projects.nodes
    total: data.projects.totalCount
    error: errors             # GraphQL reports errors with status 200.
    key: id
    paginate:
      type: cursor
      in: body
      param: variables.after
      path: data.projects.pageInfo.endCursor
      has_more: data.projects.pageInfo.hasNextPage
    fields: {name: name}

  - name: details
    kind: api
    each: {source: projects, field: key}
    url: *endpoint
    method: POST
    headers: *token
    body:
      query: "query ($id: ID!) { project(id: $id) { id description stars } }"
      variables: {id: "{{value}}"}
    records: data.project
    error: errors
    key: id
    fields:
      description: description
      stars: {path: stars, type: int}
