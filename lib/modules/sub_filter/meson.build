lib_sources += files('replacer.c', 'sub_filter.c')
