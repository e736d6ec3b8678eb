/* Running an included subrequest, and copying its body. */
#include "pipeline/inclusion.h"

#include "exchange/respond.h"
#include "pipeline/pipeline.h"
#include "pipeline/subrequest.h"

enum {
    MOST_REDIRECTS = 10
};

bool inclusion_begin(struct inclusion *self, struct exchange *parent, struct text target) {
    self->subrequest = subrequest_new(parent, &(struct subrequest_options){.target = target});
    if (!self->subrequest)
        return false;
    /* Compressed bytes would be garbage in the middle of a page. */
    fields_remove(&self->subrequest->request.fields, FIELD_ACCEPT_ENCODING);
    return true;
}

void inclusion_end(struct inclusion *self) {
    slice_release(&self->unwritten);
    subrequest_free(self->subrequest);
    *self = (struct inclusion){0};
}

static bool follows_redirect(struct inclusion *self) {
    return !(self->takes_own_errors && self->subrequest->is_built_in_page) &&
           self->redirects++ < MOST_REDIRECTS && pipeline_redirect_subrequest(self->subrequest);
}

static bool accept_head(struct inclusion *self) {
    struct exchange *subrequest = self->subrequest;
    self->has_head = true;
    if (!body_editors_begin(subrequest))
        return false;
    if (!fields_count(&subrequest->response.fields, FIELD_CONTENT_ENCODING))
        return true;
    exchange_log(subrequest, EDGE_LOG_ERROR, "can't include %.*s, as it is compressed; try gunzip",
                 TEXT_ARGUMENTS(subrequest->path.text));
    return false;
}

enum edit_status inclusion_advance(struct inclusion *self) {
    for (;;) {
        enum pipeline_status status = pipeline_advance(self->subrequest);
        if (status != PIPELINE_RESPONDING)
            return status == PIPELINE_WAITING ? EDIT_WAITS : EDIT_FAILED;
        if (self->has_head)
            return EDIT_AGAIN;
        if (!follows_redirect(self))
            return accept_head(self) ? EDIT_AGAIN : EDIT_FAILED;
    }
}

enum edit_status inclusion_write(struct inclusion *self, struct buffer *out) {
    enum edit_status progress = inclusion_advance(self);
    if (progress != EDIT_AGAIN)
        return progress;
    if (!self->unwritten.length && !self->body_has_ended) {
        slice_release(&self->unwritten);
        enum body_status status = subrequest_pull(
            self->subrequest, (struct demand){.limit = EDIT_INPUT_BYTES}, &self->unwritten);
        if (status == BODY_WAIT || status == BODY_FAILED)
            return status == BODY_WAIT ? EDIT_WAITS : EDIT_FAILED;
        self->body_has_ended = status == BODY_LAST;
        if (self->body_has_ended)
            subrequest_log(self->subrequest);
        self->has_bytes = self->has_bytes || self->unwritten.length;
    }
    struct text rest = slice_text(&self->unwritten);
    bool is_written = edit_write(&rest, out);
    slice_advance(&self->unwritten, self->unwritten.length - rest.length);
    return is_written && self->body_has_ended ? EDIT_NEEDS_INPUT : EDIT_AGAIN;
}

bool inclusion_replace(struct inclusion *self, struct text html) {
    respond_reset(self->subrequest);
    self->body_has_ended = false;
    return respond_with(self->subrequest, 200, TEXT("text/html"), slice_borrow(html)) ==
               STEP_RESPOND &&
           accept_head(self);
}
