lib_sources += files('timers.c')
