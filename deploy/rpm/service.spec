
%pre
getent passwd @NAME@ >/dev/null ||
    useradd --system --user-group --home-dir /var/lib/@NAME@ --no-create-home --shell /sbin/nologin @NAME@

%post
name=@NAME@
# Made here and not left to the unit, because `sudo connectd pair` goes by its owner.
[ -e "/var/lib/$name" ] || install -d -m 700 -o "$name" -g "$name" "/var/lib/$name"
# The argument is 1 at a first installation.
if [ "$1" = 1 ]; then
    if [ "$name" = connectd ]; then
        # The engine's package may come later, and then takes over the group.
        getent group docker >/dev/null || groupadd --system docker
        usermod --append --groups docker connectd
    fi
    systemctl --quiet enable "$name.service" || true
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    if [ "$1" = 1 ]; then
        systemctl start "$name.service" || true
    else
        # A running daemon drains first, and dnf should not wait for that.
        systemctl try-restart --no-block "$name.service" || true
    fi
fi

%preun
# The argument is 0 at a removal. The state folder and its user stay: the folder holds receipts.
if [ "$1" = 0 ]; then
    systemctl --quiet disable --now @NAME@.service || true
    if [ -e /usr/lib/systemd/system/@NAME@-podman.socket ]; then
        systemctl --quiet disable --now @NAME@-podman.socket @NAME@-podman.service || true
    fi
fi

%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi
