lib_sources += files(
  'parser.c',
  'rules.c',
  'writer.c',
)
