lib_sources += files(
  'access_log.c',
  'escape.c',
  'log_file.c',
  'log_writer.c',
  'requests.c',
)
