if features['http3']
  lib_sources += files(
    'control.c', 'datagrams.c', 'decoder.c', 'encoder.c', 'frame.c', 'long_fields.c',
    'priority.c', 'request.c', 'session.c',
  )
endif
