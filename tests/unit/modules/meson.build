unit_tests += {'modules_guards': server_fixture + files('guards_test.c')}

if 'fleet' in built_modules and features['tls']
  unit_tests += {'modules_fleet_sealing': files('fleet/sealing_test.c')}
endif

subdir('acme')
subdir('cache')
subdir('compress')
subdir('host')
subdir('logs')
subdir('proxy')
