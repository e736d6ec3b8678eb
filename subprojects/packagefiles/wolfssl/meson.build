# wolfSSL, as config/user_settings.h sets it up. libedge's meson.build compiles `sources`.
project('wolfssl', 'c', version: '5.9.2', license: 'GPL-3.0-or-later')

cc = meson.get_compiler('c')

sources = []
foreach name : ['internal', 'keys', 'quic', 'ssl', 'tls', 'tls13', 'wolfio']
  sources += files('src/@0@.c'.format(name))
endforeach

crypto = [
  'aes.c', 'asn.c', 'chacha.c', 'chacha20_poly1305.c', 'coding.c', 'cpuid.c', 'cryptocb.c',
  'curve25519.c', 'des3.c', 'ecc.c', 'ed25519.c', 'ed448.c', 'error.c', 'fe_448.c',
  'fe_operations.c', 'ge_448.c', 'ge_operations.c', 'hash.c', 'hmac.c', 'kdf.c', 'logging.c',
  'md5.c', 'memory.c', 'pkcs12.c',
  'poly1305.c', 'pwdbased.c', 'random.c', 'rsa.c', 'sha.c', 'sha256.c', 'sha3.c', 'sha512.c',
  'signature.c', 'sp_int.c', 'wc_encrypt.c', 'wc_mlkem.c', 'wc_mlkem_poly.c', 'wc_port.c',
  'wolfmath.c',
]
public_args = ['-DWOLFSSL_USER_SETTINGS']
private_args = ['-D_GNU_SOURCE', '-DBUILDING_WOLFSSL', '-fno-strict-aliasing']
if host_machine.system() not in ['windows', 'darwin']
  private_args += '-Wa,--noexecstack'
endif

# The assembly asks the CPU at run time what it can do.
if host_machine.system() == 'windows'
  crypto += 'sp_c64.c'
  sources += files('config/windows_seed.c')
elif host_machine.cpu_family() == 'x86_64' and get_option('optimization') == 's'
  # AES is hard to make constant-time in C, so it keeps its assembly. The rest would take 700 KiB.
  crypto += ['aes_asm.S', 'sp_c64.c']
  sources += files('config/aes_gcm_in_sections.S')
  public_args += '-DEDGE_WOLFSSL_ONLY_AES_ASSEMBLY'
  private_args += '-maes'
elif host_machine.cpu_family() == 'x86_64'
  crypto += [
    'aes_asm.S', 'aes_gcm_asm.S', 'chacha_asm.S', 'fe_x25519_asm.S', 'poly1305_asm.S',
    'sha256_asm.S', 'sha3_asm.S', 'sha512_asm.S', 'sp_x86_64.c', 'sp_x86_64_asm.S',
    'wc_mlkem_asm.S',
  ]
  private_args += '-maes'
elif host_machine.cpu_family() == 'aarch64'
  crypto += 'sp_arm64.c'
  # Only the compiler hides names on macOS, so there the assembly is the copy that is inside C.
  ending = host_machine.system() == 'darwin' ? '_c.c' : '.S'
  if host_machine.system() == 'darwin'
    public_args += '-DWOLFSSL_ARMASM_INLINE'
  else
    private_args += '-march=armv8-a+crypto'
  endif
  foreach name : [
    'aes-asm', 'chacha-asm', 'curve25519', 'mlkem-asm', 'poly1305-asm', 'sha256-asm', 'sha3-asm',
    'sha512-asm',
  ]
    crypto += 'port/arm/armv8-' + name + ending
  endforeach
else
  crypto += ['sp_c32.c', 'sp_c64.c']
endif
foreach name : crypto
  sources += files('wolfcrypt/src' / name)
endforeach

if cc.has_header_symbol('sys/random.h', 'getrandom') and host_machine.system() == 'linux'
  # Otherwise every handshake opens /dev/urandom.
  private_args += '-DWOLFSSL_GETRANDOM'
endif

headers = declare_dependency(
  include_directories: include_directories('config', '.', is_system: true),
  compile_args: public_args,
)

install_data('COPYING', 'LICENSING', install_dir: get_option('datadir') / 'licenses/libedge/wolfssl')
