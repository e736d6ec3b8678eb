lib_sources += files('resp.c')
