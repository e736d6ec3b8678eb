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
