// The parts of a page that could be a wall, each as its text and what its markup says of it.
// `inTheWay`: what covers the page or the element, and what the element is part of. `beside`: all else that is displayed.
(content, element) => {
  const SHORT = 1500, NAMES = ["id", "class", "src", "title", "type", "aria-label"];
  const all = (root, css) => root ? [...root.querySelectorAll(css)] : [];
  const isContent = node => content.some(row => row.contains(node));
  const holdsContent = node => content.some(row => node.contains(row));
  const isShown = node => node.checkVisibility({visibilityProperty: true, opacityProperty: true});
  const textOf = node => (node.innerText || (node.localName === "input" && node.value) || "").trim();
  const tagOf = node => `<${node.localName} ${NAMES.filter(name => node.hasAttribute(name)).map(name => `${name}="${node.getAttribute(name)}"`).join(" ")}>`;
  const widgets = root => all(root, "input[type=password], iframe, [class*=captcha i], [id*=captcha i], [class*=turnstile i], [class*=paywall i], [id*=paywall i]")
    .filter(node => isShown(node) && !node.closest(".grecaptcha-badge") && !isContent(node));
  const panel = node => [textOf(node).slice(0, 4 * SHORT), [node, ...widgets(node)].map(tagOf).join("")];
  const ancestry = node => node && node !== document.body && node !== document.documentElement
    ? [node, ...ancestry(node.parentElement ?? node.getRootNode().host)] : [];
  const isDialog = node => node.matches("dialog, [role=dialog], [role=alertdialog], [aria-modal=true]");
  const floats = node => isDialog(node) || ["fixed", "sticky"].includes(getComputedStyle(node).position);
  const isPanel = node => !holdsContent(node) && (isDialog(node) || textOf(node).length <= SHORT);

  const inTheWay = all(document, ":modal, [aria-modal=true]").filter(isShown).filter(isPanel);
  const middle = ancestry(document.elementFromPoint(innerWidth / 2, innerHeight / 2)).findLast(floats);
  if (middle && isPanel(middle)) {
    inTheWay.push(middle);
    // A backdrop says nothing itself: its notice is elsewhere in the page.
    if (!textOf(middle)) inTheWay.push(...all(document.body, "*").filter(node => floats(node) && isShown(node) && isPanel(node)));
  }
  if (element) {
    // A page's own wrapper is no panel, however little it holds.
    const isPart = node => floats(node) || node.localName === "form" || (node !== element.closest("main") && !node.querySelector("main, nav, header, footer, h1"));
    inTheWay.push(element, ...ancestry(element).filter(node => isPanel(node) && isPart(node) && !isContent(node)));
    element.scrollIntoView({block: "center", behavior: "instant"});
    const box = element.getBoundingClientRect();
    const cover = ancestry(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)).findLast(floats);
    if (cover && isPanel(cover)) inTheWay.push(cover);
  }
  const ofRows = new Set(content.flatMap(row => textOf(row).split("\n")));
  const lines = (document.body?.innerText ?? "").split("\n").filter(line => line && line.length < 300 && !ofRows.has(line));
  return {
    inTheWay: inTheWay.map(panel),
    beside: [...lines.map(line => [line, ""]), ...widgets(document).map(node => ["", tagOf(node)])],
  };
}
