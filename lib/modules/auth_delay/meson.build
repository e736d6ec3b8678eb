lib_sources += files('auth_delay.c')
