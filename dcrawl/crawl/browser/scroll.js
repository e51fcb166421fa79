// Scroll the page, and each tall box that scrolls, to its end. It goes a screen at a time and starts a little way back,
// since what loads more is often a mark that has to come into view, and may lie above a long footer.
async () => {
  const scrolls = node => node.scrollHeight > node.clientHeight && node.clientHeight >= 100 && /auto|scroll/.test(getComputedStyle(node).overflowY);
  const page = document.scrollingElement ?? document.documentElement;
  const drawn = () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
  for (const box of [...[...document.querySelectorAll("body, body *")].filter(node => node !== page && scrolls(node)), page]) {
    const screen = Math.min(box.clientHeight, innerHeight), end = box.scrollHeight - screen;
    const stride = Math.max(screen * 0.9, (end - box.scrollTop) / 100);
    for (let top = Math.max(0, box.scrollTop - 4 * screen); ; top += stride) {
      box.scrollTo({top: Math.min(top, end), behavior: "instant"});
      await drawn();
      if (top >= end) break;
    }
  }
  // A page that fits the window cannot move, and so would not hear of it.
  if (page.scrollHeight <= innerHeight) document.dispatchEvent(new Event("scroll", {bubbles: true}));
}
