if features['http3']
  lib_sources += files('capsules.c', 'client.c', 'demux.c', 'flow_control.c', 'relay.c', 'session.c', 'stream.c')
endif
