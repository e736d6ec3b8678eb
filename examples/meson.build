foreach example : ['gateway', 'hello']
  executable(example, example + '.c', dependencies: libedge_dep)
endforeach
