# c-ares for Windows, whose settings its sources come with. libedge's meson.build compiles `sources`.
project('c-ares', 'c', version: '1.34.9', license: 'MIT')

sources = []
foreach name : [
  'ares_addrinfo2hostent', 'ares_addrinfo_localhost', 'ares_cancel', 'ares_close_sockets',
  'ares_conn', 'ares_cookie', 'ares_data', 'ares_destroy', 'ares_free_hostent',
  'ares_free_string', 'ares_freeaddrinfo', 'ares_getaddrinfo', 'ares_getenv',
  'ares_gethostbyaddr', 'ares_gethostbyname', 'ares_getnameinfo', 'ares_hosts_file', 'ares_init',
  'ares_library_init', 'ares_metrics', 'ares_options', 'ares_parse_into_addrinfo', 'ares_process',
  'ares_qcache', 'ares_query', 'ares_search', 'ares_send', 'ares_set_socket_functions',
  'ares_socket', 'ares_sortaddrinfo', 'ares_strerror', 'ares_sysconfig', 'ares_sysconfig_files',
  'ares_sysconfig_win', 'ares_timeout', 'ares_update_servers', 'ares_version', 'inet_net_pton',
  'inet_ntop', 'windows_port', 'dsa/ares_array', 'dsa/ares_htable', 'dsa/ares_htable_asvp',
  'dsa/ares_htable_dict', 'dsa/ares_htable_strvp', 'dsa/ares_htable_szvp',
  'dsa/ares_htable_vpstr', 'dsa/ares_htable_vpvp', 'dsa/ares_llist', 'dsa/ares_slist',
  'event/ares_event_configchg', 'event/ares_event_poll', 'event/ares_event_select',
  'event/ares_event_thread', 'event/ares_event_wake_pipe', 'event/ares_event_win32',
  'legacy/ares_create_query', 'legacy/ares_expand_name', 'legacy/ares_expand_string',
  'legacy/ares_fds', 'legacy/ares_getsock', 'legacy/ares_parse_a_reply',
  'legacy/ares_parse_aaaa_reply', 'legacy/ares_parse_caa_reply', 'legacy/ares_parse_mx_reply',
  'legacy/ares_parse_naptr_reply', 'legacy/ares_parse_ns_reply', 'legacy/ares_parse_ptr_reply',
  'legacy/ares_parse_soa_reply', 'legacy/ares_parse_srv_reply', 'legacy/ares_parse_txt_reply',
  'legacy/ares_parse_uri_reply', 'record/ares_dns_mapping', 'record/ares_dns_multistring',
  'record/ares_dns_name', 'record/ares_dns_parse', 'record/ares_dns_record',
  'record/ares_dns_write', 'str/ares_buf', 'str/ares_str', 'str/ares_strsplit',
  'util/ares_iface_ips', 'util/ares_threads', 'util/ares_timeval', 'util/ares_math',
  'util/ares_rand', 'util/ares_uri',
]
  sources += files('src/lib/@0@.c'.format(name))
endforeach

private_args = ['-DCARES_BUILDING_LIBRARY']
private_includes = include_directories('src/lib', 'src/lib/include')
headers = declare_dependency(
  include_directories: include_directories('include', is_system: true),
  # libedge also builds with releases that lack the newer calls.
  compile_args: ['-DCARES_STATICLIB', '-DCARES_NO_DEPRECATED'],
)

install_data('LICENSE.md', install_dir: get_option('datadir') / 'licenses/libedge/c-ares')
