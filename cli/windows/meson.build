cli_sources += files(
  'control.c',
  'log_file.c',
  'run.c',
  'system.c',
)
