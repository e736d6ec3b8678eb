/* Finding the segments of a path that are not to be served. */
#include "http/dotfiles.h"

#include "base/compiler.h"

/* Case is ignored, since some file systems ignore it. */
static bool is_secret(struct text name) {
    static const char *const names[] = {".git",    ".git-credentials",
                                        ".hg",     ".svn",
                                        ".bzr",    ".env",
                                        ".envrc",  ".ssh",
                                        ".aws",    ".gnupg",
                                        ".docker", ".kube",
                                        ".netrc",  ".npmrc",
                                        ".pgpass", ".self-signed"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal_caseless(name, text_of(names[i])))
            return true;
    return text_starts_with_caseless(name, TEXT(".env.")) ||
           text_starts_with_caseless(name, TEXT(".ht"));
}

/* It goes from dot to dot, since most paths have only one. */
struct text dotfiles_find(struct text path, enum dotfiles kind) {
    for (size_t dot = text_find(path, '.'); dot < path.length;
         dot += 1 + text_find(text_skip(path, dot + 1), '.')) {
        if (dot && path.data[dot - 1] != '/')
            continue;
        struct text rest = text_skip(path, dot);
        struct text name = text_split(&rest, '/');
        if (kind == DOTFILES_ALL ? !text_equal(name, TEXT(".well-known")) : is_secret(name))
            return name;
    }
    return TEXT_NONE;
}
