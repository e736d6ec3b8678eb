lib_sources += files(
  'access.c',
  'scopes.c',
  'server.c',
  'settings.c',
)
