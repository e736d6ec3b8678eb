if is_windows
  cmocka = subproject('edge-cmocka').get_variable('cmocka_dep')
else
  cmocka = dependency('cmocka', include_type: 'system')
endif

# Each folder adds `'name': files(...)` to `unit_tests`, and each entry becomes a cmocka program.
unit_tests = {}

server_fixture = files('server/fixture.c')
test_certificates = files('proto/tls/certificates.c')
if features['tls']
  test_certificates += files('proto/tls' / tls_library / 'support.c')
endif

# The folders are those of lib/.
subdir('base')
subdir('http')
subdir('regex')
subdir('proto')
subdir('io')
subdir('metrics')
subdir('loop')
subdir('spool')
subdir('config')
subdir('upstream')
subdir('gateway')
subdir('pipeline')
subdir('modules')
subdir('server')

foreach name, sources : unit_tests
  if name in excused
    continue
  endif
  program = executable(name, sources, dependencies: [support_dep, cmocka, posix_threads])
  test(name, program, suite: 'unit', timeout: 120)
endforeach
