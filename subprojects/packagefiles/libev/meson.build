# libev with only descriptor, timer and async watchers. libedge's meson.build compiles `sources`.
project('libev', 'c', version: '4.33', license: 'BSD-2-Clause')

cc = meson.get_compiler('c')

# These shape ev.h's structs, so its users need them too. With one priority and no user pointer,
# an ev_io is 32 bytes.
public_args = ['-DEV_COMMON=', '-DEV_MINPRI=0', '-DEV_MAXPRI=0', '-DEV_COMPAT3=0']
foreach watcher : [
  'CHECK', 'CHILD', 'CLEANUP', 'EMBED', 'FORK', 'IDLE', 'PERIODIC', 'PREPARE', 'SIGNAL', 'STAT',
]
  public_args += '-DEV_@0@_ENABLE=0'.format(watcher)
endforeach

private_args = [
  '-fno-strict-aliasing',
  '-DEV_STANDALONE=1',
  '-DEV_USE_MONOTONIC=1',
  '-DEV_USE_REALTIME=1',
  '-DEV_USE_NANOSLEEP=1',
  # The raw system call would bypass the vDSO.
  '-DEV_USE_CLOCK_SYSCALL=0',
  '-DEV_USE_POLL=1',
  '-DEV_USE_EPOLL=@0@'.format(cc.has_header('sys/epoll.h').to_int()),
  '-DEV_USE_KQUEUE=@0@'.format(cc.has_header('sys/event.h').to_int()),
  '-DEV_USE_EVENTFD=@0@'.format(cc.has_header('sys/eventfd.h').to_int()),
]
foreach unused : ['INOTIFY', 'IOURING', 'LINUXAIO', 'PORT', 'SELECT', 'SIGNALFD', 'TIMERFD']
  private_args += '-DEV_USE_@0@=0'.format(unused)
endforeach

sources = files('ev.c')
headers = declare_dependency(
  include_directories: include_directories('.', is_system: true),
  compile_args: public_args,
)

install_data('LICENSE', install_dir: get_option('datadir') / 'licenses/libedge/libev')
