cli_sources += files(
  'child.c',
  'control.c',
  'log_file.c',
  'message.c',
  'parent.c',
  'pid_file.c',
  'run.c',
  'signals.c',
  'system.c',
  'systemd.c',
  'user.c',
)
