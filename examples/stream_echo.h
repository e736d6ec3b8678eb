/* The streams of echo.c and game.c. */
#pragma once

#include <edge/edge.h>

/* As edge_serve_webtransport(). A one-way stream is echoed on a new one, and a two-way on itself.
 */
int serve_with_stream_echo(edge_scope *location, const edge_webtransport_options *others);
/* A two-way stream, on which no answer is wanted. */
void send_on_new_stream(edge_webtransport *session, const char *text);
