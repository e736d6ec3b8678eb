lib_sources += files(
  'condition.c',
  'detour.c',
  'pipeline.c',
  'rewrite.c',
  'route.c',
)
