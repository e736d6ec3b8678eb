if features['http2']
  lib_sources += files('input.c', 'output.c', 'priority.c', 'session.c')
endif
