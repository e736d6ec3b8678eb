"""The filter gives each comment to the declaration that it is about."""

from .comments import for_doxygen


def test_first_and_free_standing_comments_are_the_files() -> None:
    result = for_doxygen("/* Top. */\n#define A\n\n/* Section. */\n\nint a;\n")
    assert result == "/** @file\n\nTop.\n*/\n#define A\n\n/** @file\n\nSection.\n*/\n\nint a;\n"


def test_a_comment_is_for_what_follows_unless_it_trails() -> None:
    result = for_doxygen("\n    /*\n     * Of a.\n     */\n    int a;\n    int b; /* Of b. */\n")
    assert result == "\n    /**\nOf a.\n*/\n    int a;\n    int b; /**< Of b. */\n"


def test_functions_that_share_a_comment_refer_to_the_first() -> None:
    result = for_doxygen("\n/* Both. */\nEDGE_API int a(void);\nEDGE_API int b(void);\n")
    assert result.endswith("int a(void);\n/**\nSee a().\n*/\nEDGE_API int b(void);\n")


def test_markup_is_escaped_outside_quotes_and_code() -> None:
    assert r'\#if "@a" `<b>`' in for_doxygen('\nint a; /* #if "@a" `<b>` */')
