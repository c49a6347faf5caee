import pytest

from redraft.scene.inflection import add_article, pluralize, singularize

PAIRS = [
    ("cat", "cats"), ("bus", "buses"), ("bench", "benches"), ("knife", "knives"),
    ("glove", "gloves"), ("bookshelf", "bookshelves"), ("person", "people"), ("sheep", "sheep"),
    ("snowman", "snowmen"), ("human", "humans"), ("tie", "ties"), ("puppy", "puppies"),
    ("tomato", "tomatoes"), ("shoe", "shoes"), ("horse", "horses"), ("house", "houses"),
    ("cactus", "cacti"), ("lens", "lenses"), ("dress", "dresses"), ("scissors", "scissors"),
    ("skis", "skis"), ("glasses", "glasses"), ("wine glass", "wine glasses"),
    ("computer mouse", "computer mice"), ("glass of milk", "glasses of milk"),
]  # fmt: skip


@pytest.mark.parametrize(("singular", "plural"), PAIRS)
def test_singularize_and_pluralize_are_inverse_and_idempotent(singular, plural):
    assert singularize(plural) == singularize(singular) == singular
    assert pluralize(singular) == pluralize(plural) == plural


def test_singularize_returns_singular_for_misspelled_plural():
    plurals = ["benchs", "knifes", "sheeps", "skises", "buss", "persons"]
    assert list(map(singularize, plurals)) == ["bench", "knife", "sheep", "skis", "bus", "person"]


def test_add_article_selects_article_by_initial_sound():
    phrases = map(add_article, ["orange cat", "unicorn", "hourglass", "red scissors"])
    assert list(phrases) == ["an orange cat", "a unicorn", "an hourglass", "a pair of red scissors"]
