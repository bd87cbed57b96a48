# shellcheck shell=bash
# For tools/install on a machine without conda: each program from its makers' own releases.

kubernetes_version=1.34.3
etcd_version=3.5.21
consul_version=1.16.4
helm_version=4.2.0
moto_version=5.1.22
lua_language_server_version=3.17.1
ruff_version=0.16.9
stylua_version=2.5.2

# want_release_tools PROGRAM...: asks for the system packages that install_release needs.
want_release_tools() {
  package curl has curl
  package ca-certificates test -d /etc/ssl/certs
  package unzip has unzip
  if [[ " $* " == *" moto_server "* ]]; then
    package python3-venv python3 -c 'import importlib.util as u; exit(not u.find_spec("ensurepip"))'
  fi
}

# download URL FOLDER [TAR_OPTION...]: fetches a program or an archive into FOLDER.
download() {
  local url=$1 folder=$2 file=$2/${1##*/}
  say "$url, into build/tools"
  mkdir -p "$folder"
  curl --fail --silent --show-error --location --proto '=https' --retry 3 --output "$file" "$url" || return
  case $file in
  *.tar.gz) tar -xzf "$file" -C "$folder" "${@:3}" && rm "$file" ;;
  *.zip) unzip -qo "$file" -d "$folder" && rm "$file" ;;
  esac
}

# install_release PROGRAM PREFIX: leaves the program at PREFIX/bin/PROGRAM.
install_release() {
  local name=$1 prefix=$2 bin=$2/bin machine arch version
  machine=$(uname -m)
  case $(uname -s)/$machine in
  Linux/x86_64) arch=amd64 ;;
  Linux/aarch64) arch=arm64 ;;
  *) return 1 ;;
  esac
  case $name in
  kube-apiserver | kubectl)
    download "https://dl.k8s.io/release/v$kubernetes_version/bin/linux/$arch/$name" "$bin"
    ;;
  etcd)
    version=v$etcd_version
    download "https://github.com/etcd-io/etcd/releases/download/$version/etcd-$version-linux-$arch.tar.gz" \
      "$bin" --strip-components=1
    ;;
  consul)
    version=$consul_version
    download "https://releases.hashicorp.com/consul/$version/consul_${version}_linux_$arch.zip" "$bin"
    ;;
  helm)
    download "https://get.helm.sh/helm-v$helm_version-linux-$arch.tar.gz" "$bin" --strip-components=1
    ;;
  moto_server)
    say "moto $moto_version with pip, into build/tools"
    python3 -m venv "$prefix" && "$bin/pip" install --quiet "moto[ec2]==$moto_version" flask flask-cors
    ;;
  lua-language-server)
    version=$lua_language_server_version
    download "https://github.com/LuaLS/$name/releases/download/$version/$name-$version-linux-${arch/amd/x}.tar.gz" \
      "$prefix"
    ;;
  ruff)
    download "https://github.com/astral-sh/ruff/releases/download/$ruff_version/ruff-$machine-unknown-linux-gnu.tar.gz" \
      "$bin" --strip-components=1
    ;;
  stylua)
    download "https://github.com/JohnnyMorganz/StyLua/releases/download/v$stylua_version/stylua-linux-$machine.zip" \
      "$bin"
    ;;
  esac && chmod +x "$bin/$name"
}
