if features['http3']
  lib_sources += files('capsules.c', 'client.c', 'hub.c', 'relay.c', 'session.c', 'stream.c')
endif
