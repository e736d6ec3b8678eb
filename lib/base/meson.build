lib_sources += files(
  'address.c',
  'arena.c',
  'buffer.c',
  'cursor.c',
  'memory.c',
  'problem.c',
  'slice.c',
  'slice_queue.c',
  'spares.c',
  'table.c',
  'text.c',
  'vector.c',
)
