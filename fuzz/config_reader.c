/* A config file, as far as the calls that it makes. Compiling those would look names up. */
#include "fuzz.h"

/* edge-cli sees none of the library's insides, so it has these of its own. */
#undef COUNT_OF
#undef PRINTF_LIKE
#include "directives/translate.h"

void fuzz(struct text input) {
    struct buffer text = roomy_buffer();
    buffer_append(&text, input);
    const char *written = buffer_string(&text);
    /* That directive would read this machine's files. */
    if (!strstr(written, "nclud")) {
        struct config *config = config_new();
        source_add(&config->sources, "fuzz.conf", written);
        if (!config_has_errors(config))
            config_translate(config);
        INSIST(config_has_errors(config) || config->site_count > 0);
        FILE *nowhere = fopen("/dev/null", "w");
        INSIST(nowhere);
        diagnostics_print(&config->diagnostics, SEVERITY_NOTE, nowhere);
        fclose(nowhere);
        config_free(config);
    }
    buffer_release(&text);
}
