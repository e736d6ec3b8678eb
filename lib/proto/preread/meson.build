lib_sources += files('quic.c', 'tls.c')
