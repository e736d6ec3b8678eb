/* A traceparent header and a syslog destination: what is accepted has the promised form. */
#include "fuzz.h"

#include "modules/logs/syslog.h"
#include "modules/tracing/traceparent.h"

void fuzz(struct text input) {
    struct traceparent trace;
    if (traceparent_parse(input, &trace)) {
        INSIST(trace.trace_id.length == TRACE_ID_DIGITS &&
               trace.parent_id.length == SPAN_ID_DIGITS);
        INSIST(trace.flags >= 0 && trace.flags <= (TRACE_SAMPLED | TRACE_ID_IS_RANDOM));
    }
    struct syslog_target target;
    struct problem problem;
    if (syslog_parse(input, &target, &problem)) {
        INSIST(target.server.length && target.tag.length && !text_contains(target.tag, ' '));
        INSIST(target.facility * 8 + target.severity < 192);
    }
}
