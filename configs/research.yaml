# A question, and where to look. `dcrawl plan FILE` shows what it would fetch; add `--approve NAME`, then run it.
name: my-question
# contact: null               # Your address or URL. It is sent in the User-Agent, so that operators can reach you.

research:
  question: What will the dredging of the harbour mean for boat owners?
  constraints: [Notices of this year only]
  require_approval: true      # Nothing is fetched or claimed until then, and an edit voids it.
  profile: standard           # Or compact: one source is enough. Or extended: three, and each claim is reviewed.
  sub_questions:
    - id: works               # `dcrawl claim ... --question works --criterion 1`
      question: When is the harbour dredged, and for how long?
      criteria: [a month, a length of time]
      min_sources: 1          # The default is 2. Duplicates count once.
    - id: moorings
      question: What must the holders of moorings do?
      depends_on: [works]
      min_sources: 1

sources:
  - name: notices
    kind: site
    urls: [http://localhost:8000/]
    max_pages: 50
