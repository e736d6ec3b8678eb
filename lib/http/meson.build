lib_sources += files(
  'coding.c',
  'date.c',
  'field.c',
  'media_types.c',
  'message.c',
  'path.c',
  'uri.c',
)
lib_sources += re2c.process('field_names.re')
