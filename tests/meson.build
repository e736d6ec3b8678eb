# The programs that can't be built for this system, among the other lines of that list.
excused = is_windows ? import('fs').read('not-on-windows.txt').split('\n') : []

subdir('support')
subdir('unit')
subdir('simulation')
subdir('guest')
subdir('threads')
subdir('e2e')
