/* A box opens only as it was sealed, and under the same secret, fleet and label. */
#include "../../base/support.h"
#include "modules/fleet/sealing.h"

#define PLAIN TEXT("a text that is longer than two blocks of the cipher")

static bool opens(struct text secret, struct text fleet, struct text label, struct text box) {
    struct sealing sealing;
    char storage[256];
    struct buffer out = buffer_over(storage, sizeof storage);
    assert_true(sealing_init(&sealing, secret, fleet));
    bool opened = sealing_open(&sealing, &memory_system, label, box, &out);
    assert_true(text_equal(buffer_text(&out), opened ? PLAIN : TEXT("")));
    return opened;
}

static void any_change_keeps_a_box_shut(void **state) {
    (void)state;
    struct sealing sealing;
    char storage[256];
    struct buffer out = buffer_over(storage, sizeof storage);
    assert_true(sealing_init(&sealing, TEXT("secret"), TEXT("fleet")));
    assert_true(sealing_seal(&sealing, &memory_system, TEXT("label"), PLAIN, &out));
    struct text box = buffer_text(&out);
    assert_int_equal(box.length, PLAIN.length + SEALING_OVERHEAD);
    assert_null(text_after(box, TEXT("a text")).data);
    assert_true(opens(TEXT("secret"), TEXT("fleet"), TEXT("label"), box));
    assert_false(opens(TEXT("other"), TEXT("fleet"), TEXT("label"), box));
    assert_false(opens(TEXT("secret"), TEXT("other"), TEXT("label"), box));
    assert_false(opens(TEXT("secret"), TEXT("fleet"), TEXT("other"), box));
    for (size_t i = 0; i < box.length; i++) {
        assert_false(opens(TEXT("secret"), TEXT("fleet"), TEXT("label"), text_head(box, i)));
        storage[i] ^= 1;
        assert_false(opens(TEXT("secret"), TEXT("fleet"), TEXT("label"), box));
        storage[i] ^= 1;
    }

    assert_true(sealing_seal(&sealing, &memory_system, TEXT("label"), PLAIN, &out));
    struct text second = text_skip(buffer_text(&out), box.length);
    assert_true(opens(TEXT("secret"), TEXT("fleet"), TEXT("label"), second));
    assert_memory_not_equal(box.data + 16, second.data + 16, 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_change_keeps_a_box_shut)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
