lib_sources += files(
  'headers.c',
)
