/* Joins two sessions, so that each one's peer seems to be talking to the other's. */
#pragma once

#include "proto/webtransport/session.h"

/*
 * Carries over all that there is room for. To be called whenever either session wakes its user,
 * and never after either is released.
 */
void webtransport_relay(struct webtransport_session *one, struct webtransport_session *other);
/* Only the close or the breaking of `from`, if there has been one. */
void webtransport_relay_ending(const struct webtransport_session *from,
                               struct webtransport_session *to);
