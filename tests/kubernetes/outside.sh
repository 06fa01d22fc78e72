#!/bin/bash
# Starts on the node what a team has outside its cluster: a git server, and a site that phases may call.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=tests/kubernetes/lib.sh
. ./lib.sh
here=$PWD
mkdir -p /srv/site /srv/git
cd /srv

make_certificate() {
    local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    openssl req -x509 "${key[@]}" -subj /CN=outside -keyout ca.key -out ca.pem
    openssl req -x509 "${key[@]}" -subj /CN=outside.test -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \
        -addext 'subjectAltName=DNS:*.outside.test' -addext basicConstraints=CA:FALSE
}

# Makes a repository that writes each push to /srv/pushes.
make_repository() {
    git init --quiet --initial-branch main work
    echo dependency >work/lock
    echo /cache >work/.gitignore
    git -C work add .
    git -C work -c user.name=test -c user.email=test@example.com commit --quiet --message Start
    git clone --quiet --bare work git/app.git
    git -C git/app.git config http.receivepack true
    printf '#!/bin/sh\ncat >>/srv/pushes\n' >git/app.git/hooks/post-receive
    chmod +x git/app.git/hooks/post-receive
}

make_certificate 2>/dev/null
make_repository
openssl rand -hex 16 >git.token
echo "agent:$(openssl passwd -6 "$(cat git.token)")" >git.users
echo from-outside >site/greeting
background fcgiwrap fcgiwrap -c 8 -s unix:/run/fcgiwrap.sock
nginx -c "$here/nginx.conf"
