lib_sources += files('referer.c')
