subdir('unit')
subdir('guest')
subdir('e2e')
