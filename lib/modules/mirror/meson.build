lib_sources += files('copy.c', 'mirror.c')
