lib_sources += files('module.c', 'session_calls.c', 'stream_calls.c')
if features['http3']
  lib_sources += files('publications.c', 'session.c', 'stream.c')
endif
