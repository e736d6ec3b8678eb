project(
  'libedge',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true'],
)

cc = meson.get_compiler('c')
optimised = get_option('optimization') not in ['plain', '0', 'g']
sanitized = get_option('b_sanitize') != 'none'
is_windows = host_machine.system() == 'windows'
is_macos = host_machine.system() == 'darwin'
is_elf = not is_windows and not is_macos

warnings = cc.get_supported_arguments(
  '-Wconversion',
  '-Wno-sign-conversion',
  '-Wformat=2',
  '-Wimplicit-fallthrough',
  '-Wmissing-prototypes',
  '-Wpointer-arith',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
)
code_generation = cc.get_supported_arguments(
  '-fstack-protector-strong',
  is_elf ? ['-fstack-clash-protection', '-ffunction-sections', '-fdata-sections'] : [],
)
# Fortified calls need the optimiser, and would hide accesses from the sanitizers.
if optimised and not sanitized
  code_generation += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2']
endif
# C needs no tables for unwinding, and they are an eighth of the library. Debuggers get their own.
is_for_size = get_option('optimization') == 's'
if is_for_size
  code_generation += cc.get_supported_arguments('-fno-asynchronous-unwind-tables', '-Oz', '-fno-plt')
  # Packed relocations save 27 KB. The linker doesn't check that the loader can read them.
  glibc = cc.get_define('__GLIBC_MINOR__', prefix: '#include <limits.h>')
  if glibc != '' and glibc.to_int() >= 36
    add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'), language: 'c')
  endif
endif
if 'libev' in get_option('system_libraries')
  code_generation += '-DSYSTEM_LIBEV'
endif
# Code that the training never ran is still optimised for speed.
if get_option('b_pgo') == 'use'
  code_generation += cc.get_supported_arguments('-fprofile-partial-training', '-Wno-missing-profile')
endif
if get_option('fuzzing')
  code_generation += ['-fsanitize=fuzzer-no-link', '-DFUZZING']
endif
add_project_arguments(warnings, code_generation, language: 'c')
if is_windows
  # GCC's other models reach data through shared stubs, which a host's own could replace.
  add_project_arguments('-mcmodel=small', '-D__USE_MINGW_ANSI_STDIO=1', language: 'c')
  # Neither the DLL nor a program then needs a DLL of the compiler's.
  link_options = ['-static', '-fstack-protector-strong', '-Wl,--dynamicbase,--nxcompat,--high-entropy-va']
elif is_macos
  link_options = ['-Wl,-dead_strip']
else
  link_options = ['-Wl,-z,relro', '-Wl,-z,now', '-Wl,-z,noexecstack', '-Wl,--gc-sections']
endif
add_project_link_arguments(cc.get_supported_link_arguments(link_options), language: 'c')

# Features, and the system's libraries. `lib_deps` is what a program that uses libedge links too.
tls_library = get_option('tls').allowed() ? get_option('tls_library') : 'none'
tls_headers = []
tls_has_quic = true
if tls_library == 'openssl'
  openssl = dependency('openssl', version: '>=3.0.0', include_type: 'system')
  tls_headers = [openssl]
  tls_has_quic = openssl.version().version_compare('>=3.5.0')
  no_quic = 'HTTP/3 and WebTransport need OpenSSL 3.5 or later, and this is ' + openssl.version()
  if not tls_has_quic and get_option('http3').auto()
    message(no_quic + ', so the build goes without them')
  endif
endif
features = {
  'tls': get_option('tls').allowed(),
  'http2': get_option('http2').allowed(),
  'http3': get_option('http3').require(
    get_option('tls').allowed(),
    error_message: 'HTTP/3 needs -Dtls=enabled',
  ).require(tls_has_quic, error_message: get_variable('no_quic', '')).allowed(),
}
lib_deps = [dependency('threads'), cc.find_library('m', required: false), tls_headers]
if is_windows
  lib_deps += declare_dependency(
    link_args: ['-lws2_32', '-lntdll', '-lbcrypt', '-ladvapi32', '-liphlpapi'],
  )
endif
# Tests and examples use pthreads, which the library doesn't on Windows.
posix_threads = is_windows ? cc.find_library('pthread', required: false) : dependency('threads')
# Windows has no packages of these, so they are bundled there.
bundled_features = {}
foreach feature, name : {'dns': 'cares', 'acme': 'jansson'}
  bundled_features += {feature: is_windows and name not in get_option('system_libraries')}
endforeach
optional_headers = []
optional_links = []
foreach feature, package : {
  'bcrypt': 'libxcrypt',
  'gzip': 'zlib',
  'isal': 'libisal',
  'brotli': 'libbrotlienc',
  'zstd': 'libzstd',
  'dns': 'libcares',
  'acme': 'jansson',
  'libmd': 'libmd',
}
  wanted = get_option(feature)
  if feature == 'isal'
    wanted = wanted.require(features['gzip'], error_message: 'ISA-L needs -Dgzip=enabled')
  elif feature == 'acme'
    wanted = wanted.require(features['tls'], error_message: 'ACME needs -Dtls=enabled')
  endif
  # TLS brings a SHA-1 of its own.
  if feature == 'libmd'
    wanted = wanted.disable_auto_if(features['tls'])
  endif
  if bundled_features.get(feature, false)
    features += {feature: wanted.allowed()}
    continue
  endif
  # A DLL of zlib's would have to be shipped beside ours.
  linking = is_windows ? {'static': true} : {}
  library = dependency(package, required: wanted, include_type: 'system', kwargs: linking)
  features += {feature: library.found()}
  # Debian has no static ISA-L, so a program that links statically has to do with zlib alone.
  if feature == 'isal' and library.found() and not cc.find_library('isal', static: true, required: false).found()
    optional_headers += library.partial_dependency(compile_args: true)
    optional_links += '-Wl,-L@0@,--push-state,--no-as-needed,-lisal,--pop-state'.format(library.get_variable('libdir'))
    add_project_arguments('-DISAL_IS_WEAK', language: 'c')
  else
    lib_deps += library
  endif
endforeach

# It has no pkg-config file.
ipsec_mb = cc.find_library(
  'IPSec_MB',
  has_headers: 'intel-ipsec-mb.h',
  required: get_option('ipsec_mb').require(
    tls_library == 'wolfssl' and 'wolfssl' not in get_option('system_libraries') and is_elf,
    error_message: 'intel-ipsec-mb needs the bundled wolfSSL, and is not for Windows or macOS',
  ),
)
if ipsec_mb.found()
  lib_deps += ipsec_mb
endif

# The bundled libraries. Each overlay in subprojects/packagefiles only describes its library, so
# that all of them are compiled here, in one way. Their names keep clear of a host's own wraps.
add_project_link_arguments(optional_links, language: 'c')
bundled_headers = optional_headers
bundled_archives = []
quic_helper = tls_library == 'openssl' ? 'ossl' : 'wolfssl'
foreach bundle : [
  {'name': 'libev', 'wanted': not is_windows, 'packages': []},
  {'name': 'cares', 'wanted': features['dns'] and bundled_features['dns']},
  {'name': 'jansson', 'wanted': features['acme'] and bundled_features['acme']},
  {'name': 'llhttp', 'wanted': true, 'packages': ['libllhttp']},
  {'name': 'nghttp2', 'wanted': features['http2'], 'packages': ['libnghttp2']},
  {'name': 'nghttp3', 'wanted': features['http3'], 'packages': ['libnghttp3']},
  {'name': 'wolfssl', 'wanted': tls_library == 'wolfssl', 'packages': ['wolfssl']},
  {'name': 'ngtcp2', 'wanted': features['http3'], 'packages': ['libngtcp2', 'libngtcp2_crypto_' + quic_helper]},
]
  name = bundle['name']
  if not bundle['wanted']
    continue
  endif

  if name in get_option('system_libraries')
    # libev has no pkg-config file.
    headers = name == 'libev' ? [cc.find_library('ev', has_headers: 'ev.h')] : []
    foreach package : bundle['packages']
      headers += dependency(package, include_type: 'system')
    endforeach
    lib_deps += headers
  else
    overlay = subproject('edge-' + name)
    headers = [overlay.get_variable('headers')]
    if name == 'wolfssl' and ipsec_mb.found()
      headers += declare_dependency(compile_args: '-DEDGE_WOLFSSL_IPSEC_MB')
    endif
    bundled_headers += headers
    bundled_archives += static_library(
      'bundled_' + name,
      overlay.get_variable('sources'),
      name == 'ngtcp2' ? overlay.get_variable('helpers')[quic_helper] : [],
      c_args: [
        '-w',
        sanitized ? '-fno-sanitize=undefined' : [],
        # Tracing the cryptography would slow fuzzers down, and teach them nothing.
        get_option('fuzzing') and name == 'wolfssl' ? '-fno-sanitize=fuzzer-no-link' : [],
        # A profile could turn code that takes constant time into branches.
        get_option('b_pgo') != 'off' and name == 'wolfssl' ? '-fno-profile-' + get_option('b_pgo') : [],
        overlay.get_variable('private_args'),
      ],
      c_pch: is_windows and name in ['cares', 'ngtcp2', 'wolfssl'] ? 'lib/io/windows/precompiled.h' : [],
      include_directories: overlay.get_variable('private_includes', []),
      implicit_include_directories: false,
      dependencies: name == 'ngtcp2' ? headers + tls_headers : headers,
      gnu_symbol_visibility: 'hidden',
      pic: true,
      override_options: [
        'c_std=gnu11',
        is_for_size ? 'optimization=s' : 'optimization=2',
        'debug=false',
        'werror=false',
      ],
    )
  endif
  if name == 'wolfssl'
    tls_headers = headers
  endif
endforeach

re2c = generator(
  find_program('re2c'),
  output: '@BASENAME@.c',
  arguments: ['-W', '-Werror', '--no-generation-date', '--no-version', '-o', '@OUTPUT@', '@INPUT@'],
)

install_data('LICENSE', install_dir: get_option('datadir') / 'licenses/libedge')
subdir('include')
subdir('lib')
# A host that has libedge as a subproject wants the library alone.
if not meson.is_subproject()
  if 'config_file' in built_modules
    subdir('cli')
  endif
  if get_option('examples')
    subdir('examples')
  endif
  if get_option('tests')
    subdir('tests')
    subdir('fuzz')
    if not is_windows
      subdir('bench')
    endif
  endif
endif

summary(features, section: 'Features', bool_yn: true)
summary('tls_library', tls_library, section: 'Features')
summary('ipsec_mb', ipsec_mb.found(), section: 'Features', bool_yn: true)
summary('modules', ' '.join(built_modules), section: 'Features')
