lib_sources += files(
  'pipeline.c',
  'rewrite.c',
  'route.c',
)
