subdir('unit')
subdir('guest')
subdir('threads')
subdir('e2e')
