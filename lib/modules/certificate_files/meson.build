lib_sources += files('cache.c', 'handshake.c', 'module.c')
