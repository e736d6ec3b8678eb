lib_sources += files(
  'access.c',
  'host.c',
  'metrics.c',
  'observe.c',
  'roster.c',
  'rules.c',
  'running.c',
  'scopes.c',
  'server.c',
  'settings.c',
)
