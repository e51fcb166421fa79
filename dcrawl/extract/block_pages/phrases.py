"""The words by which walls and error pages are known. Those of challenges are in `protocols/statuses.py`."""

import re

from dcrawl.enums import BlockerType
from dcrawl.protocols.statuses import CHALLENGE_MARKUP, CHALLENGE_WORDS

_LOGIN_WORDS = (
    r"(?:log|sign)[ -]?(?:in|on)|authenticat\w+|anmeld\w+|einloggen|connexion|se connecter|iniciar sesi[oó]n|accedi"
    r"|inloggen|entrar|đăng nhập|вход|войти|ログイン|登录|登入|로그인"
)
LOGIN_TITLE = re.compile(rf"(?<!\w)(?:{_LOGIN_WORDS})(?!\w)", re.IGNORECASE)
LOGIN_PATH = re.compile(r"/(?:(?:wp-)?(?:log|sign)[-_]?(?:in|on)|auth|sso|session/new)(?:[/.;]|$)", re.IGNORECASE)
LOGIN_DEMAND = re.compile(
    r"(?:log|sign)[ -]?in (?:is required|required|to (?:continue|view|see|read|access))"
    r"|you (?:must|need to) (?:be )?(?:log|sign)(?:ged|ed)?[ -]?in(?! to (?:post|comment|reply|leave|vote))",
    re.IGNORECASE,
)
PAYWALL_DEMAND = re.compile(
    r"subscribe (?:now |today )?to (?:continue|keep|read|unlock|access)"
    r"|to (?:continue|keep) reading,? (?:please )?subscribe"
    r"|(?:for|to) (?:paid |paying )?subscribers only|only (?:available )?(?:for|to) (?:paid |paying )?subscribers"
    r"|subscription (?:is )?required|reached your (?:\w+ ){0,3}limit|(?:purchase|buy) (?:access|this article)",
    re.IGNORECASE,
)
_CONSENT_WORDS = (
    r"\buses? (?:\w+ ){0,2}cookies|\b(?:accept|allow|reject|decline) (?:all|(?:\w+ ){0,2}cookies)"
    r"|\bi (?:agree|accept)\b|^(?:accept|agree)(?: (?:and|&) \w+)?$|value your privacy|\bconsent\b"
    r"|cookie[ -]?(?:policy|settings|preferences|notice|banner|bar)"
    r"|akzeptieren|zustimmen|verwenden cookies|tout accepter|aceptar (?:tod|cookies)|accetta tutt"
)
# For each kind of wall: what shows it anywhere in a page, and what does so in a part that is in a reader's way.
PANEL_SIGNS = {
    "captcha": (rf"{CHALLENGE_WORDS.pattern}|{CHALLENGE_MARKUP.pattern}|<[^>]*captcha", r"not a robot"),
    "paywall": (rf"{PAYWALL_DEMAND.pattern}|subscribe to (?:see|view|load)|<[^>]*paywall", r"^subscribe(?: now)?$"),
    "login": (
        rf'{LOGIN_DEMAND.pattern}|(?:log|sign)[ -]?(?:in|up) (?:to load|for more)|<input [^>]*type="password"',
        rf"^(?:{_LOGIN_WORDS}|sign[ -]?up)(?: with \w+)?$|<[^>]*(?:login|signin|auth|reg)[-_]?(?:wall|modal|gate)",
    ),
    "consent": (r"(?!)", rf"{_CONSENT_WORDS}|<[^>]*(?:consent|gdpr|onetrust|didomi|cookiebot|usercentrics|sp_message)"),
}
TITLE_PARTS = re.compile(r"\s+[|–—·:»-]+\s+|:\s+")
ERROR_TITLES = (
    (
        BlockerType.NOT_FOUND,
        r"(?:error )?404(?: error)?|(?:error )?(?:404\W*)?(?:page |file )?not found(?: \(404\))?"
        r"|(?:this |the )?page (?:does not|doesn't|doesn’t) exist"
        r"|(?:this |the )?page (?:cannot|can't|could not) be found"
        r"|seite nicht gefunden|page (?:introuvable|non trouvée)|página no encontrada|страница не найдена",
    ),
    (BlockerType.FORBIDDEN, r"403\W*forbidden|access denied|request rejected|you have been blocked"),
    (BlockerType.RATE_LIMITED, r"(?:429\W*)?too many requests|rate limit exceeded"),
    (
        BlockerType.SERVER_ERROR,
        r"(?:50\d\W*)?(?:internal server error|service (?:temporarily )?unavailable|bad gateway|gateway time-?out)"
        r"|error establishing a database connection|(?:down for|under) maintenance",
    ),
)
SIGN_IN = re.compile(rf"(?:{_LOGIN_WORDS}|continue|next)(?: (?:with|using|via|to|mit|avec|con) .*)?", re.IGNORECASE)
# Only the challenge itself has these, in whatever language it is.
CHALLENGE_SCRIPT = re.compile(r"_cf_chl_opt|anubis_challenge|captcha-delivery\.com/c\.js|px-captcha|gokuProps")

# The whole label of a button that gives consent.
ACCEPT = re.compile(
    r"(?:(?:yes|ja|oui|s[ií]),? )?(?:i |ich |ik |j['’]|jag |jeg )?(?:all[ea]s? |tout |cookies )?"
    r"(?:accept\w*|agree|allow|consent|akzept\w+|zustimmen|stimme zu|einverstanden|annehmen|acept\w+|accett\w+"
    r"|acconsento|aceit\w+|concordo|(?:ga )?akkoord|godkänn\w*|godta|hyväksy\w*|akceptuj\w*|zaakceptuj|zgadzam się"
    r"|souhlasím|přijmout|kabul et|tümünü kabul et|принять|принимаю|согласен|đồng ý|chấp nhận)(?: [\w&,'’ ]{1,40})?\W*"
    r"|(?:全部|すべて[にを]?|모두 )?(?:同意|接受|동의|수락)\w{0,8}",
    re.IGNORECASE,
)
ABOUT_COOKIES = re.compile(
    r"cookie|tracking|personal data|datenschutz|werbung|données personnelles|traceurs|eväste|kakor|informasjonskaps"
    r"|ciasteczk|çerez|куки|クッキー|쿠키",
    re.IGNORECASE,
)
CONSENT_TITLE = re.compile(
    r"before you continue|privacy (?:choices|settings|options|gate|notice|preferences)|(?:value|respect) your privacy"
    r"|your privacy|consent|cookie(?:s\b|[ -]?(?:wall|muur|notice|settings))|bevor (?:sie|du) (?:zu|fort|weiter)"
    r"|datenschutz-?einstellung|zustimmung|einwilligung|avant (?:de continuer|d['’]accéder)|vie privée"
    r"|antes de (?:continuar|ir a)|prima di continuare|voordat je (?:verder|door)gaat|innan du fortsätter"
    r"|zanim przejdziesz|прежде чем (?:перейти|продолжить)|に移動する前に|续之前",
    re.IGNORECASE,
)
CONSENT_ADDRESS = re.compile(
    r"consent|cookie[-_]?(?:wall|muur|gate)|privacy[-_]?(?:wall|gate)|zustimmung|//(?:guce|myprivacy)\.", re.IGNORECASE
)

# A manual tells of an error or a login. The real thing speaks to its reader.
EXPLAINS = re.compile(
    r"\b(?:(?:this|that) (?:status|error|code|response|exception)(?! (?:page|persists|continues))|status codes?|APIs?"
    r"|endpoints?|headers?|SDK|parameters?|(?:returns|returned|responds|answers) (?:with|when|if|for|an?|this)"
    r"|means|indicates|(?:occurs|happens|appears) (?:when|if)|is (?:sent|raised|thrown|shown)|bearer|for example"
    r"|statuscode|bedeutet|signifie|indique|significa|означает)\b",
    re.IGNORECASE,
)
ADDRESSES_READER = re.compile(
    r"sorry|oops|apolog|unfortunately|looking for|looks like|you(?:'ve|’ve| have)? (?:requested|tried|followed|entered)"
    r"|requested (?:url|page|resource|file)|your (?:request|ip|browser|access)"
    r"|you (?:don['’]t|do not|have been|are not)"
    r"|\btry\b|please|\bwe(?:['’]|\b)|home ?page|go (?:back|home)|back to|search|reference|contact|no longer|moved"
    r"|(?:not|n['’]t) (?:be )?(?:found|exist|find)|leider|désolé|sentimos|к сожалению",
    re.IGNORECASE,
)
MANUAL_PATH = re.compile(
    r"^docs?\.|/(?:docs?|documentation|reference|manual|guides?|wiki|kb|glossary|handbook|tutorials?)/", re.IGNORECASE
)
