lib_sources += files('addition.c')
