about:
  title: PubMed, by E-utilities
  use: "`params: {term: ..., email: ...}`; add `api_key: ${NAME}` if you have one."
  needs: [params.term]
  limit: Three requests a second, or ten with a key.
  notes: >-
    It searches for ids, then fetches their records. A search reaches only 9,999, so it is halved by date of entry until
    each part fits. `incremental: {start: 2020-01-01, overlap: 2d}` makes later passes ask only for new entries.
  checked: >-
    recorded replies. Which errors pass is only its users' report, and NCBI's manual was not read.
url: https://eutils.ncbi.nlm.nih.gov/entrez/eutils/esearch.fcgi
robots: not_applicable
terms: https://www.ncbi.nlm.nih.gov/books/NBK25497/
source_type: paper
min_delay: 0.34
params:
  db: pubmed
  tool: dcrawl
  retmax: 200
  datetype: edat
  mindate: "{{start:%Y/%m/%d}}"
  maxdate: "{{end:%Y/%m/%d}}"
records: IdList/Id
key: .
total: Count
error: //ERROR
faults:
  - {text: "API key invalid|ID list is empty", means: final}
  - {status: 400, means: passing}
  - {text: "Search Backend failed|External viewer error|proxy_stream", means: passing}
paginate: {type: offset, param: retstart}
split: {at: 9999, start: 1700-01-01}
then:
  url: https://eutils.ncbi.nlm.nih.gov/entrez/eutils/efetch.fcgi
  params: {db: pubmed, tool: dcrawl, retmode: xml, id: "{{keys}}"}
  inherit: [email, api_key]
  records: PubmedArticle | PubmedBookArticle
  key: "*/PMID"
fields:
  # References have lists of ids too, so the path must not search at any depth.
  doi: {path: "*/ArticleIdList/ArticleId[@IdType='doi']", item: "translate(., 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')"}
  title: "*/Article/ArticleTitle | BookDocument/ArticleTitle | BookDocument[not(ArticleTitle)]/Book/BookTitle"
  authors: {path: "*/Article/AuthorList/Author | BookDocument/AuthorList/Author", item: "concat(ForeName, ' ', LastName, CollectiveName)", type: list}
  year: {path: "*/Article/Journal/JournalIssue/PubDate/* | BookDocument/Book/PubDate/Year", regex: '\d{4}', type: int}
  venue: "*/Article/Journal/Title | BookDocument/Book/BookTitle"
  abstract: {path: "*/Article/Abstract/AbstractText | BookDocument/Abstract/AbstractText", join: " "}
  link: concat('https://pubmed.ncbi.nlm.nih.gov/', */PMID, '/')
  mesh: {path: "*/MeshHeadingList/MeshHeading/DescriptorName", type: list}
