lib_sources += files('module.c')
