# Hosts that see only the public API, on real sockets and threads.
foreach name : ['driving', 'manners', 'memory', 'misuse', 'parameters', 'relays', 'resources', 'upstreams']
  program = executable(
    'guest_' + name,
    [name + '_test.c', 'client.c'],
    c_args: '-D_GNU_SOURCE',
    dependencies: [libedge_dep, cmocka],
  )
  test('guest_' + name, program, suite: 'threads', timeout: 300)
endforeach
