/* A subrequest whose response becomes a part of its parent's body. */
#pragma once

#include "pipeline/body_editor.h"

/* It starts zeroed. The subrequest gets error pages and body editors, but meets no guard. */
struct inclusion {
    struct exchange *subrequest; /* NULL before it begins, and once it has ended. */
    bool takes_own_errors;       /* A built-in error is left as it is, with no error page. */
    bool has_head;
    bool has_bytes;
    bool body_has_ended;
    int redirects;
    struct slice unwritten;
};

/* `target` is a raw path and query, which must last as long as the parent. */
MUST_USE bool inclusion_begin(struct inclusion *self, struct exchange *parent, struct text target);
void inclusion_end(struct inclusion *self);

/* Runs the subrequest. It gives EDIT_AGAIN once there is a response, or else waits or fails. */
MUST_USE enum edit_status inclusion_advance(struct inclusion *self);
/* Does the same, and appends some of the body. EDIT_NEEDS_INPUT means that all has been written. */
MUST_USE enum edit_status inclusion_write(struct inclusion *self, struct buffer *out);
/* Replaces the response with this HTML, which is edited as the response would have been. */
MUST_USE bool inclusion_replace(struct inclusion *self, struct text html);
