if features['http2']
  lib_sources += files('input.c', 'output.c', 'session.c')
endif
