"""A page that tries every way to run a script or to reach a server, and a shop."""

from .pages import words
from .web import Answer

TITLE = "<img src=x onerror=alert(1)></title><script>alert(2)</script>\"'{{7*7}}"


def hostile_page(spy):
    """`spy` is the address of a server that nothing may ask."""
    title = TITLE.replace("<", "&lt;")
    return Answer(f"""<!doctype html><html manifest="{spy}/manifest"><head><title>{title}</title><base href="{spy}/base/">
    <meta http-equiv="refresh" content="1;url={spy}/refresh">
    <link rel="stylesheet" href="{spy}/sheet"><link rel="preconnect" href="{spy}"><link rel="dns-prefetch" href="{spy}">
    <link rel="prefetch" href="{spy}/prefetch"><link rel="preload" as="image" href="{spy}/preload"><link rel="icon" href="{spy}/icon">
    <script src="{spy}/script"></script><script>fetch("{spy}/fetch"); parent.document.title = "taken"; alert(3)</script>
    <script type="speculationrules">{{"prefetch": [{{"urls": ["{spy}/speculation"]}}]}}</script>
    <style>@import "{spy}/import"; @\\69mport url({spy}/escaped-import); @font-face {{ font-family: f; src: url({spy}/font) }}
    h1 {{ color: rgb(1, 2, 3); font-family: f; background: u\\72l({spy}/escaped) }} p {{ background: image-set("{spy}/set" 1x); cursor: url({spy}/cursor), auto }}
    .tucked {{ display: none }}</style></head>
    <body background="{spy}/background" onload="alert(4)"><main><h1>Notice</h1><p>{words("hostile")}</p>
    <p>The toll is <b>ten</b> pence &amp; no more.</p><details><summary>More</summary><p class="tucked">Dogs cross for nothing.</p></details>
    <p style="list-style: url('{spy}/inline')"><a id="link" href="{spy}/link" ping="{spy}/ping" target="_top">a link</a> <a id="script" href="javascript:alert(5)">another</a></p>
    <img src="{spy}/image" srcset="{spy}/srcset 2x" onerror="alert(6)" alt="A ferry"><picture><source srcset="{spy}/picture"><img src="relative"></picture>
    <img src="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'><image href='{spy}/svg-in-image'/></svg>">
    <form action="{spy}/form"><input name="q" autofocus onfocus="alert(7)"><input type="image" src="{spy}/input"><button id="send" formaction="{spy}/button">Send</button></form>
    <iframe src="{spy}/frame"></iframe><iframe srcdoc="<img src='{spy}/srcdoc'>"></iframe><object data="{spy}/object"></object><embed src="{spy}/embed">
    <video poster="{spy}/poster" src="{spy}/video" autoplay></video><audio src="{spy}/audio" autoplay></audio>
    <svg onload="alert(8)"><image href="{spy}/svg"/><use href="{spy}/use#a"/><style>@import "{spy}/svg-style";</style></svg>
    <table background="{spy}/table"><tr><td>A cell</td></tr></table><noscript><img src="{spy}/noscript"></noscript>
    <select><style><input><link rel=preconnect href={spy}><img src={spy}/in-select></style></select>
    <math><mtext><table><mglyph><style><!--</style><img title="--&gt;&lt;img src={spy}/mutated&gt;"></mglyph></table></mtext></math>
    <textarea></textarea><xmp><img src={spy}/xmp></xmp><template><img src="{spy}/template"></template></main></body></html>""")


def shop(prices, price_class="price"):
    rows = "".join(
        f'<li class="product"><h2><a href="/p/{number}">{name.replace("<", "&lt;")}</a></h2><span class="{price_class}">£{price}</span></li>'
        for number, (name, price) in enumerate(prices.items())
    )
    return Answer(f"<title>Shop</title><main><h1>Shop</h1><ul>{rows}</ul></main>")


SHOP_KEYS = {
    "max_depth": 0,
    "rows": ".product",
    "key": "name",
    "deletions": True,
    "fields": {
        "name": "h2",
        "price": {"css": ".price::text", "type": "float"},
        "link": {"css": "a::attr(href)", "type": "url"},
    },
}
