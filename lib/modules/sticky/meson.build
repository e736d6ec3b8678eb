lib_sources += files('sessions.c', 'sticky.c')
