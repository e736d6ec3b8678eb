# Each target is a test that replays its seeds; with -Dfuzzing=true it is a fuzzer instead.
rig = files('rig.c') + server_fixture
targets = {
  'cgi_response': [],
  'config_reader': [],
  'fastcgi': [],
  'grpc_health': [],
  'h1_parser': [],
  'htpasswd': [],
  'multipart': [],
  'negotiation': [],
  'preread': [],
  'proxy_protocol': [],
  'regex': [],
  'resp': [],
  'uri': [],
  'websocket': [],
}
if features['tls'] and features['http2']
  targets += {'certificate': [], 'quic_lb': [], 'tls_hello': [], 'x509': []}
  targets += {'h2_upstream': rig, 'http1': rig, 'http2': rig, 'templates': rig}
endif
if features['http3'] and features['http2']
  targets += {'http3': [rig, test_certificates]}
endif
if 'cache' in built_modules
  targets += {'cache_fields': [], 'cache_files': []}
endif
if 'sub_filter' in built_modules
  targets += {'replacer': []}
endif
if 'ssi' in built_modules
  targets += {'ssi_scanner': []}
endif
if 'logs' in built_modules and 'tracing' in built_modules
  targets += {'observing': []}
endif
if features['acme']
  targets += {'acme_records': [], 'acme_reply': []}
endif

foreach name, sources : targets
  program = executable(
    name,
    [name + '.c', get_option('fuzzing') ? 'entry.c' : 'replay.c', sources],
    c_args: '-D_POSIX_C_SOURCE=200809L',
    link_args: get_option('fuzzing') ? '-fsanitize=fuzzer' : [],
    dependencies: [support_dep, cmocka],
  )
  if not get_option('fuzzing')
    test('fuzz_' + name, program, args: files('seeds' / name), suite: 'unit', timeout: 120)
  endif
endforeach
