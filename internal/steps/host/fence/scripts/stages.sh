# shellcheck shell=sh disable=SC2154,SC2086
# The stages of a job for the fence. The settings say whose the node is, so they come first and go last.

configure() {
	write $fence_folder/settings 644 "$settings_text"
	write $fence_folder/rules.nft 644 "$rules_text"
	write $fence_folder/load.sh 644 "$load_text"
	write $fence_unit 644 "$unit_text"
	systemctl daemon-reload
}

# A restart would restart the engine too.
load() {
	status 'loading the fence, and trying to get through it'
	action=start
	! systemctl --quiet is-active $fence_service || action=reload
	if ! systemctl $action $fence_service 2>/dev/null; then
		journalctl --sync || true
		journalctl --quiet --no-pager --output cat --lines 8 --unit $fence_service
		exit 1
	fi
	systemctl --quiet enable $fence_service
}

# Stopping the unit would stop whatever still requires it.
remove() {
	rm -f /etc/systemd/system/*.requires/$fence_service /etc/systemd/system/*.wants/$fence_service $fence_unit
	rmdir /etc/systemd/system/*.requires 2>/dev/null || true
	systemctl daemon-reload
	systemctl stop $fence_service 2>/dev/null || true
	systemctl reset-failed $fence_service 2>/dev/null || true
	for family in inet netdev; do
		! nft list table $family bootstrap_drill >/dev/null 2>&1 || nft delete table $family bootstrap_drill
	done
	rm -f $fence_proof /run/bootstrap-drill.noted
	rm -rf $fence_folder
}
