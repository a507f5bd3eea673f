#!/bin/sh
# Runs devrt's test programs and kernel benchmarks on this machine's NVIDIA GPU.
set -eu

usage() {
  cat <<'END'
usage: run [--sanitize[=TOOL]] [--only TEXT] [tests | bench [ARGUMENT...]]

Runs the tests and then the benchmarks, or just one of the two. Exits 1 if a program that devrt
built fails. Needs an NVIDIA driver, tar and xz, and 400 MB in TMPDIR.

  --sanitize[=TOOL]  run under compute-sanitizer, from PATH; TOOL is memcheck (the default),
                     racecheck, synccheck or initcheck
  --only TEXT        run only the programs whose names contain TEXT, such as clang22.inlined
END
}

refuse() {
  echo "error: $1" >&2
  exit 2
}

sanitizer='' only='' parts='tests bench'
while [ $# -gt 0 ]; do
  case $1 in
    --sanitize) sanitizer=memcheck ;;
    --sanitize=*) sanitizer=${1#*=} ;;
    --only) [ $# -gt 1 ] || refuse '--only needs a value'; only=$2; shift ;;
    tests) parts=tests ;;
    bench) parts=bench; shift; break ;;
    -h | --help) usage; exit ;;
    *) usage >&2; exit 2 ;;
  esac
  shift
done
for tool in tar xz ${sanitizer:+compute-sanitizer}; do
  command -v "$tool" >/dev/null || refuse "$tool is not on PATH"
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
for archive in libraries programs; do
  tar -xJf "$(dirname "$0")/$archive.tar.xz" -C "$work" || refuse "cannot unpack $archive.tar.xz"
done

# libomptarget also opens libomp by this name, and aborts if that finds a second copy.
for folder in "$work"/lib/clang*; do ln -s libomp.so.5 "$folder/libomp.so"; done

# libomptarget opens libcuda.so, and a driver without a toolkit may only have libcuda.so.1. This
# folder is searched last, so it cannot hide one that the user chose.
mkdir "$work/driver"
driver=$(PATH=$PATH:/sbin ldconfig -p 2>/dev/null | sed -n 's/.*libcuda\.so\.1 (.*64.* => //p' | head -n 1)
old_ifs=$IFS IFS=:
for folder in ${LD_LIBRARY_PATH:-}; do
  if [ -e "$folder/libcuda.so.1" ]; then driver=$(cd "$folder" && pwd)/libcuda.so.1; break; fi
done
IFS=$old_ifs
[ -n "$driver" ] || refuse 'no NVIDIA driver: libcuda.so.1 was not found'
ln -s "$driver" "$work/driver/libcuda.so"

# Programs are named NAME.clangMAJOR.VARIANT.
launch() {
  compiler=${1##*/} && compiler=${compiler#*.} && compiler=${compiler%%.*}
  if [ -n "$sanitizer" ]; then
    # libomptarget looks up optional symbols, and each miss would count as an error.
    set -- compute-sanitizer --tool "$sanitizer" --error-exitcode 1 --report-api-errors no \
      --log-file "$work/sanitizer" "$@"
  fi
  if command -v timeout >/dev/null; then set -- timeout --foreground 300 "$@"; fi
  : >"$work/sanitizer"
  OMP_TARGET_OFFLOAD=MANDATORY \
    LD_LIBRARY_PATH=$work/lib/$compiler:$work/lib:${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work/driver \
    "$@"
}

run_test() {
  expected=$work/tests/${name%%.*}.stdout
  if launch "$program" >"$work/stdout" 2>"$work/stderr" &&
    { [ ! -f "$expected" ] || [ "$(sort "$expected")" = "$(sort "$work/stdout")" ]; }; then
    return 0
  fi
  cat "$work/stdout" "$work/stderr" | head -n 20
  return 1
}

run_benchmark() {
  echo "== $name"
  launch "$program" "$@"
}

passed=0 failed=0
for part in $parts; do
  for program in "$work/$part"/*.clang*; do
    name=${program##*/}
    case $name in *"$only"*) [ -f "$program" ] || continue ;; *) continue ;; esac
    if [ "$part" = tests ]; then action=run_test; else action=run_benchmark; fi
    if $action "$@"; then
      passed=$((passed + 1))
      continue
    fi
    head -n 20 "$work/sanitizer"
    case $name in
      *.stock*) echo "failed: $name (stock clang's build, so not counted)" ;;
      *) echo "FAILED: $name"; failed=$((failed + 1)) ;;
    esac
  done
done
echo "$passed passed, $failed failed"
[ $((passed + failed)) -gt 0 ] || refuse 'no program was run'
[ "$failed" -eq 0 ]
