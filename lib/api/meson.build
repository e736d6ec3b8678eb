lib_sources += files(
  'scopes.c',
  'server.c',
  'settings.c',
)
