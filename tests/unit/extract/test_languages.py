from dcrawl.extract.languages import language_of

RUSSIAN = "Съешь же ещё этих мягких французских булок, да выпей чаю. Это старая фраза, в которой есть все буквы."
FRENCH = "Où est la bibliothèque? Elle est à côté du café, derrière l'église où les élèves répètent. " * 4
JAPANESE = "東京は日本の首都であり、世界でも有数の大きな都市です。毎日たくさんの人が電車で通勤しています。"


def test_a_language_is_as_declared_or_else_detected():
    assert language_of("pt-BR", RUSSIAN) == "pt"
    english = "This is the text of a page that has no tag, and it is short."
    texts = [RUSSIAN, FRENCH, JAPANESE, english, "Hi", "12 34 56 " * 9]
    assert [language_of("{{lang}}", text) for text in texts] == ["ru", "fr", "ja", "en", None, None]
