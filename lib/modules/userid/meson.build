lib_sources += files('userid.c')
