lib_sources += files(
  'cache.c',
  'open_file.c',
)
