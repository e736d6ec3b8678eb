/* Reading the command line. Short flags are nginx's, and combine as its do. */
#include "arguments.h"

#include "pool.h"

#include <stdarg.h>
#include <stdio.h>

const char usage[] =
    "Usage: edge-cli [OPTIONS] [-c FILE]\n"
    "       edge-cli [OPTIONS] serve DIR [--browse] [--listen ADDRESS]\n"
    "       edge-cli [OPTIONS] proxy URL [--listen ADDRESS]\n"
    "       edge-cli [OPTIONS] php DIR FPM_ADDRESS [--listen ADDRESS]\n"
    "       edge-cli [OPTIONS] explain URL [-c FILE] [-X METHOD] [-H HEADER] [-a ADDRESS]\n"
    "       edge-cli [-c FILE] status [--json]\n"
    "       edge-cli [-c FILE] upstream drain|enable|add|remove NAME ADDRESS\n"
    "       edge-cli [-c FILE] purge [--soft] URL|'PREFIX*'|--tag TAG\n"
    "\n"
    "  -c FILE            the config, in nginx's syntax (default: edge.conf)\n"
    "  -t                 check the config, report every problem, and exit\n"
    "  -T                 the same, and print the config with the files that it includes\n"
    "  -q                 with -t or -T, report errors only\n"
    "  -s SIGNAL          tell the running server to reload, upgrade, reopen its logs, quit or "
    "stop\n"
    "  -p DIR             where relative paths start (default: the config's folder)\n"
    "  -e FILE            the log, unless the config has error_log (default: stderr)\n"
    "  -g DIRECTIVES      directives to read before the config\n"
    "  --watch            reload whenever one of the config's files has changed\n"
    "  --listen ADDRESS   for serve, proxy and php; may repeat (default: 127.0.0.1:8080)\n"
    "  --browse           for serve: list the directories that have no index.html\n"
    "  -X, -H, -a         for explain: the method, a header (may repeat), the client's address\n"
    "  --list-directives  print each directive, what becomes of it, and its contexts\n"
    "  -v, --version      print the version\n"
    "  -h, --help         print this\n";

FORMATS(1) static bool usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("edge-cli: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("; see edge-cli --help\n", stderr);
    va_end(arguments);
    return false;
}

static bool *switch_for(struct arguments *arguments, char letter) {
    switch (letter) {
    case 'h':
    case '?':
        return &arguments->help;
    case 'v':
    case 'V':
        return &arguments->version;
    case 't':
        return &arguments->test;
    case 'T':
        return &arguments->dump;
    case 'q':
        return &arguments->quiet;
    default:
        return NULL;
    }
}

static const char **value_for(struct arguments *arguments, char letter) {
    switch (letter) {
    case 'c':
        return &arguments->config_file;
    case 'p':
        return &arguments->prefix;
    case 'e':
        return &arguments->error_log;
    case 's':
        return &arguments->signal;
    case 'g':
        return &arguments->directives;
    case 'X':
        return &arguments->method;
    case 'a':
        return &arguments->client;
    case 'H':
        return &arguments->headers[arguments->header_count++];
    default:
        return NULL;
    }
}

/* `rest` points at the words that haven't been read yet. */
static const char *take_word(char ***rest) {
    return **rest ? *(*rest)++ : NULL;
}

static bool parse_letters(const char *letters, char ***rest, struct arguments *arguments) {
    for (bool *flag; (flag = switch_for(arguments, *letters)); letters++)
        *flag = true;
    if (!*letters)
        return true;
    if (*letters == 'H' && arguments->header_count == MOST_HEADER_FLAGS)
        return usage_error("-H can be given %d times at most", MOST_HEADER_FLAGS);
    const char **value = value_for(arguments, *letters);
    if (!value)
        return usage_error("unknown option -%c", *letters);
    if (*value)
        return usage_error("-%c is given twice", *letters);
    *value = letters[1] ? letters + 1 : take_word(rest);
    return *value || usage_error("-%c needs a value", *letters);
}

static bool add_listen(const char *address, struct arguments *arguments) {
    if (!address)
        return usage_error("--listen needs an address");
    if (arguments->listen_count == MOST_LISTEN_FLAGS)
        return usage_error("--listen can be given %d times at most", MOST_LISTEN_FLAGS);
    arguments->listen[arguments->listen_count++] = address;
    return true;
}

static bool parse_long(const char *word, char ***rest, struct arguments *arguments) {
    const char *address = after_prefix(word, "--listen=");
    if (address || equal(word, "--listen"))
        return add_listen(address ? address : take_word(rest), arguments);
    const struct {
        const char *name;
        bool *flag;
    } switches[] = {
        {"--help", &arguments->help},     {"--version", &arguments->version},
        {"--browse", &arguments->browse}, {"--list-directives", &arguments->list_directives},
        {"--watch", &arguments->watch},   {"--json", &arguments->json},
        {"--tag", &arguments->tag},       {"--soft", &arguments->soft},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (equal(word, switches[i].name))
            return *switches[i].flag = true;
    return usage_error("unknown option %s", word);
}

static bool is_control(const char *word) {
    return equal(word, "status") || equal(word, "upstream") || equal(word, "purge");
}

static bool parse_operand(const char *word, struct arguments *arguments) {
    if (arguments->control_count == MOST_CONTROL_WORDS)
        return usage_error("unexpected argument \"%s\"", word);
    if (arguments->control_count || (!arguments->command && is_control(word))) {
        arguments->control[arguments->control_count++] = word;
        return true;
    }
    if (arguments->operand && equal(arguments->command, "php") && !arguments->php_address) {
        arguments->php_address = word;
        return true;
    }
    if (arguments->operand)
        return usage_error("unexpected argument \"%s\"", word);
    if (!arguments->command && !equal(word, "serve") && !equal(word, "proxy") &&
        !equal(word, "php") && !equal(word, "explain"))
        return usage_error("unknown command \"%s\" (a config file goes after -c)", word);
    *(arguments->command ? &arguments->operand : &arguments->command) = word;
    return true;
}

static bool is_action(const char *name) {
    return equal(name, "reload") || equal(name, "upgrade") || equal(name, "reopen") ||
           equal(name, "quit") || equal(name, "stop");
}

static bool check_signal(const struct arguments *arguments) {
    if (!arguments->signal)
        return true;
    if (arguments->test || arguments->dump || arguments->version || arguments->list_directives ||
        arguments->help)
        return usage_error("-s goes with no other action");
    return is_action(arguments->signal) ||
           usage_error("-s takes reload, upgrade, reopen, quit or stop, not \"%s\"",
                       arguments->signal);
}

static bool is_upstream_change(const char *name) {
    return equal(name, "drain") || equal(name, "enable") || equal(name, "add") ||
           equal(name, "remove");
}

static bool check_control(const struct arguments *arguments) {
    size_t count = arguments->control_count;
    const char *command = count ? arguments->control[0] : "";
    if (arguments->json && !equal(command, "status"))
        return usage_error("--json goes with status");
    if ((arguments->tag || arguments->soft) && !equal(command, "purge"))
        return usage_error("--tag and --soft go with purge");
    if (count && (arguments->signal || arguments->test || arguments->dump || arguments->watch))
        return usage_error("%s goes with no other action", command);
    if (equal(command, "upstream"))
        return (count == 4 && is_upstream_change(arguments->control[1])) ||
               usage_error("upstream takes drain, enable, add or remove, a name and an address");
    if (equal(command, "purge"))
        return count == 2 || usage_error("purge takes one URL, prefix or tag");
    return count <= 1 || usage_error("unexpected argument \"%s\"", arguments->control[1]);
}

static bool check_combination(const struct arguments *arguments) {
    const char *command = arguments->command;
    if (arguments->browse && !(command && equal(command, "serve")))
        return usage_error("--browse goes with serve");
    if (!command)
        return !arguments->listen_count || usage_error("--listen goes with serve, proxy or php");
    if (arguments->config_file)
        return usage_error("%s takes no config file", command);
    if (equal(command, "php"))
        return arguments->php_address || usage_error("php needs a directory and php-fpm's address");
    return arguments->operand ||
           usage_error("%s needs a %s", command, equal(command, "serve") ? "directory" : "URL");
}

/* Unlike the other commands, `explain` works on a config file. */
static bool take_explain(struct arguments *arguments) {
    if (!arguments->command || !equal(arguments->command, "explain"))
        return !(arguments->method || arguments->client || arguments->header_count) ||
               usage_error("-X, -H and -a go with explain");
    if (arguments->test || arguments->dump || arguments->signal)
        return usage_error("explain goes with no other action");
    arguments->explained_url = arguments->operand;
    arguments->command = arguments->operand = NULL;
    return arguments->explained_url || usage_error("explain needs a URL");
}

bool arguments_parse(char **words, struct arguments *arguments) {
    *arguments = (struct arguments){0};
    take_word(&words);
    for (const char *word; (word = take_word(&words));) {
        bool parsed = after_prefix(word, "--")    ? parse_long(word, &words, arguments)
                      : word[0] == '-' && word[1] ? parse_letters(word + 1, &words, arguments)
                                                  : parse_operand(word, arguments);
        if (!parsed)
            return false;
    }
    return check_signal(arguments) &&
           (arguments->help ||
            (take_explain(arguments) && check_control(arguments) && check_combination(arguments)));
}
