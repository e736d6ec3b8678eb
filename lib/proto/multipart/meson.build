lib_sources += files('multipart.c', 'part_head.c')
