lib_sources += files(
  'base64.c',
  'coding.c',
  'conditional.c',
  'cookie_flags.c',
  'date.c',
  'dotfiles.c',
  'expiry.c',
  'field.c',
  'field_section.c',
  'htpasswd.c',
  'https_url.c',
  'media_types.c',
  'message.c',
  'path.c',
  'response_section.c',
  'uri.c',
)
lib_sources += re2c.process('field_names.re')
