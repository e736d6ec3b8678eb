/* Reading and preparing certificates. Nothing is committed, so no CA is contacted. */
#include "../../base/support.h"
#include "modules/acme/acme.h"
#include "modules/acme/certificate.h"
#include "proto/tls/pem.h"
#include "proto/tls/signing.h"
#include "proto/tls/x509/writer.h"
#include "server/server.h"
#include "sites/sites.h"

#define NAMES TEXT("a.test b.test")

static struct buffer *self_signed(struct arena *arena, struct text names) {
    struct buffer *der = secret_buffer(arena, 32 * KIB);
    struct certificate_fields fields = {names, TEXT("test"), wall_seconds() - 1,
                                        wall_seconds() + 999, .serial = {1}};
    assert_true(x509_write_self_signed(&fields, secret_new_key(arena), der));
    return der;
}

static bool read_der(struct text der, struct text names, struct leaf *leaf) {
    struct buffer pem = buffer_growing(NULL, 0, &memory_system, MIB);
    pem_write(PEM_CERTIFICATE, der, &pem);
    bool read = leaf_read(buffer_text(&pem), names, &memory_system, leaf);
    buffer_release(&pem);
    return read;
}

static void the_longest_list_of_names_fits(void **state) {
    (void)state;
    struct arena arena;
    arena_init(&arena, &memory_system, SIZE_MAX);
    struct buffer *names = secret_buffer(&arena, 15 * KIB);
    for (int i = 0; i < MOST_ACME_NAMES; i++)
        buffer_format(names, "%s%050d.%050d.%045d.test", i ? " " : "", i, i, i);
    assert_false(names->failed);

    struct leaf leaf;
    assert_true(
        read_der(buffer_text(self_signed(&arena, buffer_text(names))), buffer_text(names), &leaf));
    assert_int_equal(leaf.covered, MOST_ACME_NAMES);
    assert_true(x509_write_request(buffer_text(names), secret_new_key(&arena),
                                   secret_buffer(&arena, 32 * KIB)));
    arena_release(&arena);
}

static void a_damaged_certificate_is_read_within_its_bounds(void **state) {
    (void)state;
    struct arena arena;
    arena_init(&arena, &memory_system, SIZE_MAX);
    struct buffer *der = self_signed(&arena, TEXT("B.test c.test"));
    struct leaf leaf;
    assert_true(read_der(buffer_text(der), NAMES, &leaf));
    assert_true(leaf.covered == 1 && !leaf.covers_all);
    assert_in_range(wall_seconds(), leaf.not_before, leaf.not_after);

    for (size_t i = 0; i < der->length; i++) {
        assert_false(read_der(text_head(buffer_text(der), i), NAMES, &leaf));
        der->data[i] = (char)~der->data[i];
        assert_true(!read_der(buffer_text(der), NAMES, &leaf) || !leaf.covers_all);
        der->data[i] = (char)~der->data[i];
    }
    arena_release(&arena);
}

static bool prepare(const struct memory *memory) {
    edge_server *server = server_new(memory, (struct io_factory){0});
    edge_scope *site = edge_site_add(server, EDGE_SITE(.names = EDGE_LIST("a.test", "b.test")));
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:443", .tls = EDGE_ON));
    edge_set_acme(site, EDGE_ACME(.enabled = EDGE_ON, .directory = "https://127.0.0.1/unused",
                                  .storage = "/dev/null/unused"));
    struct report report = {0};
    struct snapshot *snapshot = server ? snapshot_compile(server->draft, &report) : NULL;
    const struct module *module = built_modules[MODULE_ACME];
    void *acme = snapshot ? memory_zalloc(memory, module->server_size) : NULL;
    struct module_context context = {.memory = memory, .metrics = server ? server->metrics : NULL};
    bool prepared =
        acme && module->start(acme, &context) && module->prepare(acme, snapshot, &report);
    assert_true(report.status == EDGE_OK || (!prepared && report.status == EDGE_ERROR_MEMORY));
    snapshot_release(snapshot);
    if (acme)
        module->stop(acme);
    memory_free(memory, acme);
    edge_server_free(server);
    return prepared;
}

static void preparing_survives_each_allocation_failing(void **state) {
    (void)state;
    size_t limit = 0;
    for (;; limit++) {
        size_t allowed = limit;
        struct memory memory = memory_allowing(&allowed);
        assert_true(limit < 1000);
        if (prepare(&memory))
            break;
    }
    assert_true(limit > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_list_of_names_fits),
        cmocka_unit_test(a_damaged_certificate_is_read_within_its_bounds),
        cmocka_unit_test(preparing_survives_each_allocation_failing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
