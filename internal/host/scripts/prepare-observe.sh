# shellcheck shell=sh disable=SC2154
[ ! -f "$modules_file" ] || sed 's/^/modules-file /' "$modules_file"
[ ! -f "$sysctl_file" ] || sed 's/^/sysctl-file /' "$sysctl_file"

# cloud-init writes result.json as it ends. Asking it costs a start of Python.
if [ ! -e /run/cloud-init/result.json ] && command -v cloud-init >/dev/null; then
	answer=$(timeout 5 cloud-init status 2>/dev/null)
	case $?:$answer in
	124:* | *'status: running'*) echo 'cloud-init running' ;;
	*'status: error'*) echo 'cloud-init failed' ;;
	*'status: not '*) [ "$(systemctl is-system-running)" != starting ] || echo 'cloud-init running' ;;
	esac
fi
