lib_sources += files(
  'channel.c',
  'channel_read.c',
  'channel_write.c',
  'log.c',
  'loop.c',
  'pages.c',
  'timer.c',
)
