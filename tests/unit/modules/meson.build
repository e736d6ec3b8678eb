unit_tests += {'modules_guards': server_fixture + files('guards_test.c')}

subdir('acme')
subdir('cache')
subdir('compress')
subdir('host')
subdir('logs')
subdir('proxy')
