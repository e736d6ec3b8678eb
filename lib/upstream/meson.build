lib_sources += files(
  'group.c',
  'health.c',
  'member.c',
  'names.c',
  'pool.c',
  'probe.c',
  'ring.c',
  'selection.c',
)
lib_sources += files(features['http3'] ? 'h3_client.c' : 'h3_absent.c')
