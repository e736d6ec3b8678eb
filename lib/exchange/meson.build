lib_sources += files(
  'balancing.c',
  'connection_variables.c',
  'error_line.c',
  'exchange.c',
  'expand.c',
  'file_lookup.c',
  'file_map.c',
  'map.c',
  'outcome_variables.c',
  'path.c',
  'reply.c',
  'request_variables.c',
  'respond.c',
  'services.c',
  'session_variables.c',
  'slots.c',
  'tls_variables.c',
  'variables.c',
)
if features['http3']
  lib_sources += files('webtransport.c')
endif
