lib_sources += files('extensions.c', 'reader.c', 'writer.c')
if features['gzip']
  lib_sources += files('deflate.c')
endif
