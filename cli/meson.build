cli_sources = files(
  'arguments.c',
  'bundle.c',
  'config/config.c',
  'config/diagnostics.c',
  'config/excerpt.c',
  'config/shortcuts.c',
  'explain.c',
  'host_checks.c',
  'instance.c',
  'json.c',
  'log.c',
  'log_set.c',
  'main.c',
  'pool.c',
)
subdir(is_windows ? 'windows' : 'posix')

edge_cli = executable(
  'edge-cli',
  cli_sources,
  c_args: is_elf ? '-D_POSIX_C_SOURCE=200809L' : [],
  dependencies: [libedge_dep, dependency('threads')],
  install: true,
)

install_man('edge-cli.1')
if not is_windows
  subdir('service')
endif
