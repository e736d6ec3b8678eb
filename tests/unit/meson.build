# Each folder adds `'name': files(...)` to `unit_tests`, and each entry becomes a cmocka program.
unit_tests = {}


cmocka = dependency('cmocka', include_type: 'system')
foreach name, sources : unit_tests
  program = executable(name, sources, dependencies: [internal_dep, cmocka])
  test(name, program, suite: 'unit', timeout: 120)
endforeach
