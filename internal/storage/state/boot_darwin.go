package state

import "syscall"

// readBootID returns an ID that changes with each boot, or "" if it is unknown.
func readBootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}
