lib_sources += files(
  'compile.c',
  'drains.c',
  'leases.c',
  'purges.c',
  'requests.c',
  'round.c',
  'scripts.c',
  'sealing.c',
  'service.c',
  'store_client.c',
  'tickets.c',
  'zones.c',
)
