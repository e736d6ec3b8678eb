/* Writing the config that a command stands for. -T shows it. */
#include "config/config.h"

#include "system.h"

/* A directive whose argument is taken literally, whatever it holds. */
static const char *directive(struct pool *pool, const char *start, const char *argument) {
    char *quoted = pool_allocate(pool, 2 * strlen(argument) + 1);
    for (char *end = quoted; *argument; *end++ = *argument++)
        if (strchr("\"\\$", *argument))
            *end++ = *argument == '$' ? '$' : '\\';
    return pool_format(pool, "    %s \"%s\";\n", start, quoted);
}

/* In a config a bare port means every address, but on the command line it means loopback. */
static const char *listen_on(struct pool *pool, const char *address) {
    bool is_port = address[0] && !address[strspn(address, "0123456789")];
    return directive(pool, "listen",
                     is_port ? pool_format(pool, "127.0.0.1:%s", address) : address);
}

static void check_directory(struct config *config, const char *directory) {
    const char *path = path_join(&config->pool, config->directory, directory);
    int error = check_path(path, true);
    if (error)
        config_error(config, NO_POSITION, "can't serve \"%s\": %s", path, strerror(error));
}

static const char *serve_folder(struct config *config, const struct arguments *arguments) {
    struct pool *pool = &config->pool;
    check_directory(config, arguments->operand);
    return pool_format(
        pool, "%s%s%s    hide_dotfiles all;\n    default_type application/octet-stream;\n",
        directive(pool, "root", arguments->operand),
        arguments->browse ? "    autoindex on;\n    charset utf-8;\n" : "",
        arguments->php_address ? directive(pool, "php_fastcgi", arguments->php_address) : "");
}

const char *shortcut_text(struct config *config, const struct arguments *arguments) {
    struct pool *pool = &config->pool;
    const char *listeners = arguments->listen_count ? "" : listen_on(pool, "8080");
    for (size_t i = 0; i < arguments->listen_count; i++)
        listeners = pool_format(pool, "%s%s", listeners, listen_on(pool, arguments->listen[i]));
    /* A folder or a socket on the command line is meant to be used with the caller's rights. */
    bool has_folder = !equal(arguments->command, "proxy");
    config->stays_root = has_folder || strstr(arguments->operand, "//unix:");
    const char *work = has_folder ? serve_folder(config, arguments)
                                  : pool_format(pool, "    location / {\n    %s    }\n",
                                                directive(pool, "proxy_pass", arguments->operand));
    return pool_format(pool, "server {\n%s%s}\n", listeners, work);
}
