// The elements that a source's `rows` selects, by CSS or XPath. Null if it has none, or if a browser cannot read it.
rows => {
  if (!rows) return null;
  try { return [...document.querySelectorAll(rows)]; } catch {}
  try {
    const found = document.evaluate(rows, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    return Array.from({length: found.snapshotLength}, (_, index) => found.snapshotItem(index));
  } catch { return null; }
}
