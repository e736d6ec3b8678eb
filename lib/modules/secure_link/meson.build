lib_sources += files('secure_link.c')
