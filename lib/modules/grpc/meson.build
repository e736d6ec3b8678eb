lib_sources += files('module.c', 'status.c')
