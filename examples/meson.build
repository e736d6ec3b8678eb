executable('hello', 'hello.c', dependencies: libedge_dep)
