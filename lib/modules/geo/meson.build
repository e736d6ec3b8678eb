lib_sources += files('geo.c')
