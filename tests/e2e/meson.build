# Loaded into edge-cli ahead of the sanitizers' runtime, so they can't use it.
foreach name : is_windows ? [] : ['full_disk', 'no_proc', 'stalled_disk']
  shared_module(
    name,
    name + '.c',
    name_prefix: '',
    c_args: ['-U_FILE_OFFSET_BITS', '-U_FORTIFY_SOURCE', '-fno-sanitize=all'],
    dependencies: cc.find_library('dl', required: false),
    override_options: ['b_sanitize=none'],
  )
endforeach

executable('compressing_host', 'compressing_host.c', dependencies: libedge_dep)
executable('dns_host', 'dns_host.c', dependencies: libedge_dep)
executable(
  'scripted_host',
  files(
    'host/application.c',
    'host/bodies.c',
    'host/certificates.c',
    'host/files.c',
    'host/handlers.c',
    'host/hooks.c',
    'host/main.c',
    'host/sessions.c', 'host/sockets.c',
    'host/topics.c',
  ),
  dependencies: [libedge_dep, posix_threads],
)
if features['tls']
  executable('judge_chains', 'judge_chains.c', dependencies: internal_dep)
endif
if add_languages('cpp', required: false, native: false)
  executable(
    'cpp_test_host',
    'host/cpp_host.cpp',
    dependencies: libedge_dep,
    override_options: ['cpp_std=c++17', 'warning_level=3'],
  )
endif
