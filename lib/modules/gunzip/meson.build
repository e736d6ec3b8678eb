lib_sources += files('gunzip.c')
