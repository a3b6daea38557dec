# shellcheck shell=sh disable=SC2154,SC2034,SC2086
# What every job needs of zypper. $packages is a list of words.
manager=zypper
lock_message='System management is locked|create transaction lock'

lock_holders() {
	grep -s '^[0-9]' /run/zypp.pid || true
	lslocks --noheadings --notruncate --output PID,PATH | awk '$2 ~ "/[.]rpm[.]lock$" { print $1 }'
}

# run_zypper succeeds with 102, which only asks for a reboot. $zypper_exit has the code, and zypper(8) lists them.
run_zypper() {
	zypper_exit=0
	manage zypper --non-interactive "$@" || zypper_exit=$?
	case $zypper_exit in
	0 | 102) return 0 ;;
	6) echo 'zypper has no enabled repository. Register SLES with "SUSEConnect --regcode CODE", or add a mirror with "zypper addrepo".' ;;
	104) echo 'No enabled repository has that package. On SLES, "zypper search-packages NAME" shows the module or extension to add.' ;;
	107) echo 'The script of a package has failed, and /var/log/zypp/history has its output. "zypper install --force NAME" runs it again.' ;;
	esac
	return $zypper_exit
}

# rpm leaves nothing that a new transaction does not cope with.
finish_interrupted() { :; }

# A cloud's image of SLES gets its repositories some time after sshd has started.
fetch_lists() {
	if systemctl list-jobs --no-legend guestregister.service | grep -q guestregister; then
		echo 'locked zypper gets its repositories from guestregister.service, which has not finished'
		exit 1
	fi
	status 'reading the package lists'
	# Without --quiet, a line for each of SLES's many repositories would push the cause of a failure out of sight.
	run_zypper --quiet refresh
}

# zypper cancels where it would have to remove a package. It never gets --gpg-auto-import-keys, which trusts any key.
install_missing() {
	# One broken repository of someone else's need not stop the job. zypper then ends with 106, even if it has installed all.
	fetch_lists || [ $zypper_exit != 6 ]
	unread=$(grep -E '^(Error message|Skipping repository)' "$work/output" | tail -n 4)
	status "installing $packages"
	run_zypper --no-refresh install --no-recommends --no-force-resolution $packages && return
	[ $zypper_exit = 106 ] && rpm --quiet --query --whatprovides $packages && return
	echo "$unread"
	return 1
}
