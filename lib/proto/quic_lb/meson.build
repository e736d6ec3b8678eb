lib_sources += files('quic_lb.c')
