# Hosts that see only the public API, on real sockets and threads.
guest_client = static_library('client', 'client.c', c_args: '-D_GNU_SOURCE', dependencies: [libedge_dep, cmocka])

foreach name : [
  'config',
  'driving',
  'fleet',
  'games',
  'handover',
  'manners',
  'memory',
  'misuse',
  'parameters',
  'relays',
  'resources',
  'timers',
  'upstreams',
]
  if 'guest_' + name in excused
    continue
  endif
  program = executable(
    'guest_' + name,
    name + '_test.c',
    c_args: '-D_GNU_SOURCE',
    link_with: guest_client,
    dependencies: [libedge_dep, cmocka, posix_threads],
  )
  test('guest_' + name, program, suite: 'threads', timeout: 300)
endforeach

if tls_library == 'openssl'
  program = executable(
    'guest_beside_openssl',
    'beside_openssl_test.c',
    link_with: guest_client,
    c_args: ['-D_GNU_SOURCE', '-DHAS_HTTP3=@0@'.format(features['http3'].to_int())],
    dependencies: [libedge_dep, cmocka, openssl],
  )
  test('guest_beside_openssl', program, suite: 'threads', timeout: 300)
endif

if is_windows
  program = executable(
    'guest_windows',
    'windows_test.c',
    include_directories: public_includes,
    link_with: libedge_shared,
    link_args: '-lws2_32',
    dependencies: cmocka,
  )
  test('guest_windows', program, suite: 'threads', timeout: 300)
endif
