# Programs from conda-forge. Sourced by the scripts that need some.
# shellcheck shell=bash

# use_conda_packages PACKAGE...: installs them in the cache folder, once, and puts them on the PATH.
use_conda_packages() {
    local root
    root=${XDG_CACHE_HOME:-$HOME/.cache}/libedge/conda-$(echo "$*" | sha256sum | cut -c 1-8)
    PATH=$root/sbin:$root/bin:$PATH
    [[ -f $root/finished ]] && return
    command -v micromamba >/dev/null || { echo "$0 needs micromamba" >&2 && return 1; }
    rm -rf "$root" &&
        micromamba create --quiet --yes --prefix "$root" --channel conda-forge "$@" &&
        touch "$root/finished"
}
