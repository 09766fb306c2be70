#!/usr/bin/env bash
# Installs Barnsight as a service, from the clone that this script is in.
set -euo pipefail

usage() {
    cat <<END
Usage: sudo $0 [install | rollback | uninstall] [OPTION...]

  install       Install or upgrade, keeping settings and state (the default)
  rollback      Switch back to the version before
  uninstall     Remove the program, keeping settings and state

  --cpu         Leave out the GPU's packages
  --purge       With uninstall: also remove settings, state and unsent messages
  --python BIN  Use this Python instead of /usr/bin/python3
  --root DIR    Install under DIR instead of /, and start nothing
END
}

say() { printf '== %s\n' "$*"; }
die() {
    printf '%s\n' "$1" >&2
    exit "${2:-1}"
}

action=install root='' python=/usr/bin/python3 cpu_only=false purge=false
while (($#)); do
    case $1 in
        install | rollback | uninstall) action=$1 ;;
        --cpu) cpu_only=true ;;
        --purge) purge=true ;;
        --python) python=${2:?Name a Python after --python.} && shift ;;
        --root) root=$(realpath -m "${2:?Name a folder after --root.}") && root=${root%/} && shift ;;
        -h | --help) usage && exit ;;
        *) die "$(usage)" 2 ;;
    esac
    shift
done
((EUID == 0)) || die "This needs root. Run it with sudo." 2

clone=$(realpath "$(dirname "$0")/..")
current=$root/opt/barnsight
versions=$root/opt/barnsight-versions
previous=$versions/previous
settings=$root/etc/barnsight/barn.yaml
state=$root/var/lib/barnsight
cache=$root/var/cache/barnsight
unit=$root/etc/systemd/system/barnsight.service
draft=''

under_systemd() { [[ -z $root && -d /run/systemd/system ]]; }
account() { awk -F: -v field="$1" '$1 == "barnsight" {print $field}' "$root/etc/passwd"; }

as_service() {
    local groups=--init-groups
    [[ -z $root ]] || groups=--clear-groups
    (cd / && setpriv --reuid "$(account 3)" --regid "$(account 4)" $groups env HOME="$cache" \
        STATE_DIRECTORY="$state" NUMBA_CACHE_DIR="$cache" "$@")
}

find_platform() {
    if [[ -f $root/etc/nv_tegra_release ]]; then
        case $(grep -om1 'R[0-9]*' "$root/etc/nv_tegra_release" | head -n1) in
            R3[0-5]) die "This Jetson's JetPack is older than 6. Flash JetPack 6.1 or later." ;;
            *) platform=jetson ;;
        esac
    elif ! $cpu_only && nvidia-smi -L &>/dev/null; then
        platform=desktop
    else
        platform=cpu cpu_only=true
    fi
}

install_system_packages() {
    local wanted=() missing=() package
    "$python" -c 'import ensurepip' 2>/dev/null || wanted+=(python3-venv)
    command -v systemd-sysusers >/dev/null || wanted+=(systemd)
    $cpu_only || wanted+=(build-essential python3-dev)
    for package in "${wanted[@]}"; do
        dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        [[ -z $root ]] || die "This computer lacks ${missing[*]}. Install that first."
        apt-get update -q
        DEBIAN_FRONTEND=noninteractive apt-get install -qy "${missing[@]}"
    fi
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        die "$python is older than Python 3.10. Name a newer one with --python."
}

add_account() {
    local group lines=('u barnsight - "Barnsight" /var/lib/barnsight')
    mkdir -p "$root/etc"
    # GPUs and USB cameras belong to these groups. Naming an absent one would stop the unit.
    for group in video render; do
        if grep -qs "^$group:" "$root/etc/group"; then lines+=("m barnsight $group"); fi
    done
    systemd-sysusers --root "${root:-/}" --inline "${lines[@]}"
    mkdir -p "$state" "$cache" "${settings%/*}"
    chown "$(account 3):$(account 4)" "$state" "$cache"
    chgrp "$(account 4)" "${settings%/*}"
    chmod 750 "$state" "$cache"
    # Setgid, so that the service can read the secrets that root puts there, and nobody else can.
    chmod 2750 "${settings%/*}"
}

build() {
    local pip=("$draft/bin/pip" install --disable-pip-version-check --no-cache-dir) shared=()
    [[ $platform != jetson ]] || shared=(--system-site-packages)
    "$python" -m venv "${shared[@]}" "$draft"
    # Ubuntu 22.04's pip would build with the system's setuptools, which is too old.
    "${pip[@]}" 'pip>=23'
    # From a copy, or pip would leave root's files in the clone.
    mkdir "$draft/source"
    cp -r "$clone"/{pyproject.toml,README.md,LICENSE,edge,export,training} "$draft/source"
    "${pip[@]}" --no-deps "$draft/source"
    rm -r "$draft/source"
    "$draft/bin/python" "$clone/deploy/requirements.py" >"$draft/requirements.txt"
    "${pip[@]}" --no-warn-conflicts --prefer-binary -r "$draft/requirements.txt"
    if ! $cpu_only; then
        local gpu=(pycuda)
        [[ $platform != desktop ]] || gpu+=(tensorrt)
        PATH=$PATH:/usr/local/cuda/bin "${pip[@]}" --no-warn-conflicts \
            -c "$draft/requirements.txt" "${gpu[@]}" ||
            die "${gpu[*]} did not install. Install NVIDIA's CUDA toolkit (on a Jetson: apt install nvidia-jetpack), or add --cpu."
    fi
    cp "$clone/systemd/barnsight.service" "$draft"
}

# As the service's user, which also builds the engines while the old version still runs.
check() {
    local clip first_frame backend=tensorrt
    if $cpu_only; then backend=cpu; fi
    clip=$(echo "$draft"/lib/python*/site-packages/barnsight/demo/*.mp4)
    first_frame=$(as_service "$draft/bin/barnsight" analyze --backend $backend "$clip" | head -n1) ||
        true # head ends it early
    [[ $first_frame == *'"landmarks"'* ]] ||
        die "The new version fails on its own clip, on the $backend back end. Nothing was switched."
    [[ -f $settings ]] || return 0
    # Root reads the settings, since their secrets may be systemd credentials.
    CREDENTIALS_DIRECTORY=$root/run/credentials/barnsight.service NUMBA_CACHE_DIR=$draft/scratch \
        "$draft/bin/python" "$clone/deploy/check_settings.py" "$settings" ||
        die "The new version cannot use $settings. Nothing was switched."
    rm -rf "$draft/scratch"
}

# Each link changes in one step, and only once all that it names is on the disk.
point() {
    sync -f "$2"
    ln -sfnr "$2" "$1.new"
    mv -T "$1.new" "$1"
}

switch_to() {
    local before
    before=$(readlink -e "$current") || true
    point "$current" "$1"
    [[ -z $before ]] || point "$previous" "$before"
    install -Dm644 "$1/barnsight.service" "$unit"
    mkdir -p "$root/usr/local/bin"
    ln -sfn ../../../opt/barnsight/bin/barnsight "$root/usr/local/bin/barnsight"
    systemctl --quiet --root "${root:-/}" enable barnsight
    sync -f "$unit"
    if under_systemd; then systemctl daemon-reload; fi
}

restart() { ! under_systemd || systemctl restart barnsight; }

install_or_upgrade() {
    [[ -L $current || ! -e $current ]] ||
        die "$current was installed by hand. Remove it and run this again: settings and state stay."
    find_platform
    say "Installing for $platform"
    install_system_packages
    add_account
    draft=$(mktemp -d "$versions/$(date +%Y%m%d)-XXXX")
    trap 'rm -rf "$draft"' EXIT
    chmod 755 "$draft"
    build
    say "Checking the new version"
    check
    local new=$draft before older version
    before=$(readlink -e "$current") || true
    older=$(readlink -e "$previous") || true
    trap - EXIT
    switch_to "$new"
    if [[ ! -f $settings ]]; then
        install -m640 "$clone/deploy/barn.yaml" "$settings"
        say "Installed. Edit $settings, then run:"
        echo "sudo -u barnsight barnsight doctor && sudo systemctl restart barnsight"
    elif restart; then
        say "Installed."
    elif [[ -n $before ]]; then
        switch_to "$before"
        rm -r "$new" "$previous"
        [[ -z $older ]] || point "$previous" "$older"
        restart || true
        die "The new version did not start, so the old one is back. See: journalctl -u barnsight"
    else
        die "The service did not start. See: journalctl -u barnsight"
    fi
    for version in "$versions"/[0-9]*; do
        [[ $version -ef $current || $version -ef $previous ]] || rm -r "$version"
    done
}

roll_back() {
    [[ -d $previous ]] || die "There is no earlier version to go back to."
    switch_to "$(readlink -e "$previous")"
    restart
    say "Rolled back. Run this again to undo it."
}

uninstall() {
    if [[ -f $unit ]]; then
        if under_systemd; then systemctl stop barnsight; fi
        systemctl --quiet --root "${root:-/}" disable barnsight
    fi
    rm -rf "$unit" "$current" "$versions" "$cache" "$root/usr/local/bin/barnsight"
    if $purge; then
        rm -rf "${settings%/*}" "$state" "$unit.d"
        say "Removed, with settings and state."
    else
        say "Removed. Settings stay in ${settings%/*} and state in $state; --purge removes them."
    fi
    if under_systemd; then systemctl daemon-reload; fi
}

umask 022
mkdir -p "$versions"
exec 9<"$versions"
flock -n 9 || die "Another installer is running. Wait for it to end."
case $action in
    install) install_or_upgrade ;;
    rollback) roll_back ;;
    uninstall) uninstall ;;
esac
