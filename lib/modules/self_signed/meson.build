lib_sources += files('generate.c', 'writer.c')
