lib_sources += files(
  'catalogue.c',
  'reader.c',
  'registry.c',
)
