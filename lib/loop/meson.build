lib_sources += files(
  'channel.c',
  'channel_pour.c',
  'channel_read.c',
  'channel_write.c',
  'log.c',
  'loop.c',
  'offload.c',
  'pages.c',
  'stall.c',
  'timer.c',
)
