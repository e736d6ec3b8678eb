# The programs that can't be built for this system, among the other lines of that list.
excused = is_windows ? import('fs').read('not-on-windows.txt').split('\n') : []

subdir('support')
subdir('unit')
subdir('simulation')
subdir('guest')
if 'replies' not in excused
  subdir('threads')
endif
subdir('e2e')
