// The page as it is displayed, as HTML. The copy is made in a document that runs no scripts, so the page is not disturbed.
fetchedFrom => {
  const inert = document.implementation.createHTMLDocument();
  const copies = node => {
    if (node.localName === "noscript" && !matchMedia("(scripting: none)").matches) return [];
    if (node.localName === "slot" && node.getRootNode() !== document) return node.assignedNodes({flatten: true}).flatMap(copies);
    const copy = inert.importNode(node, node.localName === "template");
    for (const child of (node.shadowRoot ?? node).childNodes) copies(child).forEach(each => copy.appendChild(each));
    return [copy];
  };
  const [root] = copies(document.documentElement);
  // A router may have changed the address, and relative links go with it.
  if (document.baseURI.split("#")[0] !== fetchedFrom.split("#")[0]) {
    root.querySelector("head")?.prepend(Object.assign(inert.createElement("base"), {href: document.baseURI}));
  }
  return (document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "") + root.outerHTML;
}
