package state

import (
	"os"
	"strings"
)

// readBootID returns an ID that changes with each boot, or "" if it is unknown.
func readBootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
