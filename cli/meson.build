cli_sources = files(
  'arguments.c',
  'bundle.c',
  'child.c',
  'config/config.c',
  'config/diagnostics.c',
  'config/excerpt.c',
  'config/shortcuts.c',
  'control.c',
  'explain.c',
  'host_checks.c',
  'instance.c',
  'log.c',
  'log_set.c',
  'main.c',
  'message.c',
  'parent.c',
  'pid_file.c',
  'pool.c',
  'run.c',
  'signals.c',
  'systemd.c',
  'user.c',
)

edge_cli = executable(
  'edge-cli',
  cli_sources,
  c_args: '-D_POSIX_C_SOURCE=200809L',
  dependencies: [libedge_dep, dependency('threads')],
  install: true,
)

install_man('edge-cli.1')
subdir('service')
