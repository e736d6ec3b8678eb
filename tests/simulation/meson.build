if features['http2']
  simulation = executable(
    'simulation',
    files('cgi_upstreams.c', 'http1.c', 'http2.c', 'http2_upstream.c', 'main.c'),
    files('traffic.c', 'upstreams.c', 'world.c'),
    c_args: '-D_POSIX_C_SOURCE=200809L',
    dependencies: support_dep,
  )
  # The sanitizers then end it by a signal, on which it prints its seed.
  aborting = {
    'ASAN_OPTIONS': 'abort_on_error=1',
    'UBSAN_OPTIONS': 'halt_on_error=1:abort_on_error=1:print_stacktrace=1',
  }
  test('simulation', simulation, args: ['seeds', '0', '1000'], env: aborting, suite: 'unit', timeout: 300)
  test('allocations', simulation, args: ['allocations', '0', '2'], env: aborting, suite: 'unit', timeout: 300)
endif
