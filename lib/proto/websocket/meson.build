lib_sources += files('reader.c', 'utf8.c', 'writer.c')
