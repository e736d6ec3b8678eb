lib_sources += files(
  'access.c',
  'observe.c',
  'scopes.c',
  'server.c',
  'settings.c',
)
