/* Recognising header names. re2c turns this file into C. */
#include "http/field.h"

/* A name holds no NUL, so one stands for its end. */
static unsigned char byte_at(struct text name, size_t index) {
    return index < name.length ? (unsigned char)name.data[index] : 0;
}

enum field_id field_identify(struct text name) {
    size_t index = 0;
    size_t marker = 0;
    /*!re2c
        re2c:api = custom;
        re2c:api:style = free-form;
        re2c:yyfill:enable = 0;
        re2c:define:YYCTYPE = "unsigned char";
        re2c:define:YYPEEK = "byte_at(name, index)";
        re2c:define:YYSKIP = "index++;";
        re2c:define:YYBACKUP = "marker = index;";
        re2c:define:YYRESTORE = "index = marker;";

        end = [\x00];

        'accept-encoding' end { return FIELD_ACCEPT_ENCODING; }
        'accept-ranges' end { return FIELD_ACCEPT_RANGES; }
        'alt-svc' end { return FIELD_ALT_SVC; }
        'authorization' end { return FIELD_AUTHORIZATION; }
        'cache-control' end { return FIELD_CACHE_CONTROL; }
        'connection' end { return FIELD_CONNECTION; }
        'content-encoding' end { return FIELD_CONTENT_ENCODING; }
        'content-length' end { return FIELD_CONTENT_LENGTH; }
        'content-range' end { return FIELD_CONTENT_RANGE; }
        'content-type' end { return FIELD_CONTENT_TYPE; }
        'cookie' end { return FIELD_COOKIE; }
        'date' end { return FIELD_DATE; }
        'etag' end { return FIELD_ETAG; }
        'expect' end { return FIELD_EXPECT; }
        'host' end { return FIELD_HOST; }
        'http2-settings' end { return FIELD_HTTP2_SETTINGS; }
        'if-match' end { return FIELD_IF_MATCH; }
        'if-modified-since' end { return FIELD_IF_MODIFIED_SINCE; }
        'if-none-match' end { return FIELD_IF_NONE_MATCH; }
        'if-range' end { return FIELD_IF_RANGE; }
        'if-unmodified-since' end { return FIELD_IF_UNMODIFIED_SINCE; }
        'keep-alive' end { return FIELD_KEEP_ALIVE; }
        'last-modified' end { return FIELD_LAST_MODIFIED; }
        'location' end { return FIELD_LOCATION; }
        'proxy-connection' end { return FIELD_PROXY_CONNECTION; }
        'range' end { return FIELD_RANGE; }
        'server' end { return FIELD_SERVER; }
        'te' end { return FIELD_TE; }
        'trailer' end { return FIELD_TRAILER; }
        'transfer-encoding' end { return FIELD_TRANSFER_ENCODING; }
        'upgrade' end { return FIELD_UPGRADE; }
        'vary' end { return FIELD_VARY; }
        'www-authenticate' end { return FIELD_WWW_AUTHENTICATE; }
        'x-forwarded-for' end { return FIELD_X_FORWARDED_FOR; }
        'x-forwarded-host' end { return FIELD_X_FORWARDED_HOST; }
        'x-forwarded-proto' end { return FIELD_X_FORWARDED_PROTO; }
        'x-real-ip' end { return FIELD_X_REAL_IP; }
        * { return FIELD_OTHER; }
    */
}
