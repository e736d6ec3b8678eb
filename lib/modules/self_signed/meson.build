lib_sources += files('generate.c')
