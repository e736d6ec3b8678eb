/* Reading a syslog destination, with nginx's parameters and defaults. */
#include "modules/logs/syslog.h"

enum {
    LOCAL7 = 23,
    INFO = 6,
    LONGEST_TAG = 32
};

static const char *const facilities[] = {
    "kern",   "user",     "mail",   "daemon", "auth",   "intern", "lpr",  "news",   "uucp",
    "clock",  "authpriv", "ftp",    "ntp",    "audit",  "alert",  "cron", "local0", "local1",
    "local2", "local3",   "local4", "local5", "local6", "local7", NULL};
static const char *const severities[] = {"emerg",  "alert", "crit",  "error", "warn",
                                         "notice", "info",  "debug", NULL};

static bool find(const char *const *names, struct text name, int *index) {
    for (*index = 0; names[*index]; ++*index)
        if (text_equal(text_of(names[*index]), name))
            return true;
    return false;
}

static bool is_tag(struct text tag) {
    for (size_t i = 0; i < tag.length; i++)
        if (!ascii_is_alphanumeric(tag.data[i]) && tag.data[i] != '_')
            return false;
    return tag.length && tag.length <= LONGEST_TAG;
}

static bool read_parameter(struct text parameter, struct syslog_target *target,
                           struct problem *problem) {
    struct text value = parameter;
    struct text name = text_split(&value, '=');
    if (text_equal(parameter, TEXT("nohostname")))
        return target->omits_host = true;
    if (text_equal(name, TEXT("server")) && !target->server.length) {
        target->server = value;
        return true;
    }
    if (text_equal(name, TEXT("facility")))
        return find(facilities, value, &target->facility) ||
               problem_set(problem, "unknown syslog facility \"%.*s\"", TEXT_ARGUMENTS(value));
    if (text_equal(name, TEXT("severity")))
        return find(severities, value, &target->severity) ||
               problem_set(problem, "unknown syslog severity \"%.*s\"", TEXT_ARGUMENTS(value));
    if (text_equal(name, TEXT("tag")))
        return is_tag(target->tag = value) ||
               problem_set(problem, "a syslog tag has up to 32 letters, digits and underscores");
    return problem_set(problem,
                       "syslog takes one server=, and facility=, severity=, tag= and nohostname, "
                       "not \"%.*s\"",
                       TEXT_ARGUMENTS(parameter));
}

bool syslog_parse(struct text name, struct syslog_target *target, struct problem *problem) {
    /* The default tag is nginx's, so that rules which sort its lines keep working. */
    *target = (struct syslog_target){.tag = TEXT("nginx"), .facility = LOCAL7, .severity = INFO};
    if (!text_starts_with(name, SYSLOG_PREFIX))
        return problem_set(problem, "a syslog destination starts with \"syslog:\"");
    for (struct text rest = text_skip(name, SYSLOG_PREFIX.length); rest.length;)
        if (!read_parameter(text_split(&rest, ','), target, problem))
            return false;
    return target->server.length || problem_set(problem, "syslog needs server=ADDRESS");
}
