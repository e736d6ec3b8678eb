/* Writing the config that a command stands for. -T shows it. */
#include "load.h"

#include <errno.h>
#include <sys/stat.h>

/* Writes a directive whose argument is taken literally, whatever it holds. */
static void add_directive(struct builder *text, const char *start, const char *argument) {
    builder_add_string(text, start);
    builder_add_string(text, " \"");
    for (; *argument; argument++) {
        builder_add(text, "\\", *argument == '"' || *argument == '\\');
        builder_add(text, "$", *argument == '$');
        builder_add(text, argument, 1);
    }
    builder_add_string(text, "\";\n");
}

/* In a config a bare port means every address, but on the command line it means loopback. */
static void add_listen(struct builder *text, struct pool *pool, const char *address) {
    bool is_port = address[0] && !address[strspn(address, "0123456789")];
    add_directive(text, "    listen",
                  is_port ? pool_format(pool, "127.0.0.1:%s", address) : address);
}

static void check_directory(struct config *config, const char *directory) {
    const char *path = path_join(&config->pool, config->directory, directory);
    struct stat status;
    int error = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (error)
        config_error(config, NO_POSITION, "can't serve \"%s\": %s", path, strerror(error));
}

void shortcut_add_source(struct config *config, const struct arguments *arguments) {
    struct builder text = {0};
    builder_add_string(&text, "server {\n");
    if (arguments->listen_count == 0)
        add_listen(&text, &config->pool, "8080");
    for (size_t i = 0; i < arguments->listen_count; i++)
        add_listen(&text, &config->pool, arguments->listen[i]);
    /* A folder or a socket on the command line is meant to be used with the caller's rights. */
    bool has_folder = !equal(arguments->command, "proxy");
    config->stays_root = has_folder || strstr(arguments->operand, "//unix:");
    if (has_folder) {
        check_directory(config, arguments->operand);
        add_directive(&text, "    root", arguments->operand);
        if (arguments->browse)
            builder_add_string(&text, "    autoindex on;\n    charset utf-8;\n");
        if (arguments->php_address)
            add_directive(&text, "    php_fastcgi", arguments->php_address);
        builder_add_string(&text, "    default_type application/octet-stream;\n}\n");
    } else {
        add_directive(&text, "    location / {\n        proxy_pass", arguments->operand);
        builder_add_string(&text, "    }\n}\n");
    }
    const char *name = pool_format(&config->pool, "<%s>", arguments->command);
    source_add(&config->sources, name, text.data)->generated = true;
    builder_release(&text);
}
