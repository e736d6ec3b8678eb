lib_sources += files('load.c', 'sources.c')
