#!/usr/bin/env bash
# Build KenLM's lmplz, which estimates the Kneser-Ney models, into tools/bin.
# pip installs only KenLM's scorer, but its source archive holds lmplz too.
set -euo pipefail

version=0.3.0
root=$(cd "$(dirname "$0")/.." && pwd)
target=$root/tools/bin/lmplz
log=$root/tools/build_lmplz.log
usage="Usage: $0    (builds tools/bin/lmplz; needs a C++ compiler, CMake and Boost)"

die() {
  echo "tonelid: error: $*" >&2
  exit 1
}

case ${1-} in
  "") ;;
  -h | --help) echo "$usage" && exit 0 ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac

[[ ! -x $target ]] || exit 0
command -v cmake >/dev/null || die "lmplz needs CMake: apt install cmake (or brew install cmake)"
command -v "${CXX:-c++}" >/dev/null || die "lmplz needs a C++ compiler: apt install g++ (or xcode-select --install)"

mkdir -p "$root/tools/bin"
work=$(mktemp -d "$root/tools/build.XXXXXX")
trap 'rm -rf "$work"' EXIT

build() {
  rm -rf "$work/build"
  # lmplz reads only plain text here, so it does without the compression libraries.
  cmake -S "$work/kenlm-$version" -B "$work/build" -DFORCE_STATIC="$1" -DCMAKE_UNITY_BUILD="$1" -DENABLE_INTERPOLATE=OFF \
    -DCMAKE_DISABLE_FIND_PACKAGE_{ZLIB,BZip2,LibLZMA}=ON &&
    cmake --build "$work/build" --target lmplz --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}"
}

echo "$0: building $target, which takes about a minute" >&2
if [[ -f $root/.python-bin ]]; then
  # shellcheck source=/dev/null
  . "$root/path.sh"
  python=(tonelid-recipe python)
else # a clone's environment takes minutes to make, and only pip is needed
  "${PYTHON:-python3}" -m venv "$work/pip" || die "cannot make a virtual environment: 'apt install python3-venv'"
  python=("$work/pip/bin/python")
fi
"${python[@]}" -m pip download --no-deps --no-binary kenlm --dest "$work" "kenlm==$version" >"$log" 2>&1 ||
  die "pip could not fetch kenlm $version; see $log"
tar -xzf "$work/kenlm-$version.tar.gz" -C "$work"
# Compiling several files as one reads Boost's headers less often. This file has a name that another defines too.
echo 'set_source_files_properties(float_to_string.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)' \
  >>"$work/kenlm-$version/util/CMakeLists.txt"

# A static program starts faster, and a run starts it hundreds of times; not every system can link one.
# The second try is the plain build.
if ! { build ON >>"$log" 2>&1 || build OFF >"$log" 2>&1; }; then
  if grep -Eqi 'could not find.*boost|provided by "boost' "$log"; then
    die "lmplz needs Boost: apt install libboost-{program-options,system,thread,test}-dev (or brew install boost)"
  fi
  die "lmplz did not build; see $log"
fi
mv "$work/build/bin/lmplz" "$target"
